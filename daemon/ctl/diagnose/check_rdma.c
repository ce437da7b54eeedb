/* SPDX-License-Identifier: Apache-2.0 */
/* An interface's RDMA port, and what the workload's programs have met on it. */
#include <inttypes.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/diagnose/checks.h"
#include "ctl/diagnose/shortage.h"
#include "kernel/rdma/verbs_gid.h"
#include "model/hardware.h"

#define PEER_GONE \
	"its peer has died or cannot be reached; diagnose the peer, and check the path's MTU and VLAN"
#define LOSSY \
	"the network loses RoCE packets; check that trafficClass is one that the switches keep lossless"
#define NOT_READY \
	"the receiving program posts its buffers too late; give it more CPU or deeper queues"
#define CONGESTED "the path is congested; look at who else sends, with 'vfplugctl top'"
#define PORT_FIX "check the cable and the switch port; the connections over it may need a restart"
#define CARD_FIX "read the host's kernel log, and restart the job"

/* What a counter means. One that counts in a healthy job too is only a note, unless it is rising.
 */
struct meaning {
	const char *detail;
	enum gravity gravity;
	const char *message;
	const char *fix;
};

/* memlock and rdma_max are among the refusals too, and are reported there. */
static const struct meaning registrations[] = {
	{ "no_memory", GRAVITY_ERROR, "a memory registration found no memory",
	  "raise the container's memory limit, or register less" },
	{ "bad_address", GRAVITY_ERROR, "a memory registration had a bad address",
	  "the program registers what is not mapped; for GPU memory, load nvidia-peermem or use dma-buf" },
	{ "invalid", GRAVITY_WARNING, "a memory registration was invalid",
	  "check the program's lengths and access flags; remote write needs local write" },
	{ "unsupported", GRAVITY_NOTE, "a memory registration was of a kind that the card lacks",
	  "libraries probe for dma-buf and on-demand paging so; it matters only if the job needs them" },
	{ "other", GRAVITY_WARNING, "a memory registration failed",
	  "the program's own log has the error, and the host's kernel log may have more" },
	{ 0 },
};

static const struct meaning events[] = {
	{ "DEVICE_FATAL", GRAVITY_ERROR, "the card failed (DEVICE_FATAL)", CARD_FIX },
	{ "PORT_ERR", GRAVITY_WARNING, "its RDMA port went down (PORT_ERR)", PORT_FIX },
	{ "CQ_ERR", GRAVITY_ERROR, "a completion queue overran (CQ_ERR)",
	  "the program must poll it more often, or make it larger" },
	{ "QP_ACCESS_ERR", GRAVITY_ERROR,
	  "a peer used a wrong remote key or address (QP_ACCESS_ERR)",
	  "look at the peer's program: it uses a region that is gone, too short or closed to it" },
	{ "QP_REQ_ERR", GRAVITY_ERROR, "a peer sent an invalid request (QP_REQ_ERR)",
	  "check that both sides agree on the MTU, the message sizes and the queue pair's rights" },
	{ "QP_FATAL", GRAVITY_ERROR, "a queue pair failed (QP_FATAL)", CARD_FIX },
	{ "SRQ_ERR", GRAVITY_ERROR, "a shared receive queue failed (SRQ_ERR)", CARD_FIX },
	{ "WQ_FATAL", GRAVITY_ERROR, "a work queue failed (WQ_FATAL)", CARD_FIX },
	{ "PATH_MIG_ERR", GRAVITY_WARNING, "a change to the alternate path failed (PATH_MIG_ERR)",
	  "check the alternate path that the program has set" },
	{ 0 },
};

/* They may be from before the workload. */
static const struct meaning hca_events[] = {
	{ "DEVICE_FATAL", GRAVITY_WARNING, "the shared card failed (DEVICE_FATAL)", CARD_FIX },
	{ "PORT_ERR", GRAVITY_NOTE, "the shared port went down (PORT_ERR)", PORT_FIX },
	{ 0 },
};

/* A client that starts before its server fails so, and tries again. */
static const struct meaning connections[] = {
	{ "ADDR_ERROR", GRAVITY_WARNING, "a peer's address could not be resolved (ADDR_ERROR)",
	  "check that the peer is up, on the same VLAN, and routed by an RDMA interface" },
	{ "ROUTE_ERROR", GRAVITY_WARNING, "no RDMA route led to a peer (ROUTE_ERROR)",
	  "check the routes, or on InfiniBand the subnet manager and the partition" },
	{ "UNREACHABLE", GRAVITY_WARNING, "a peer did not answer a connection (UNREACHABLE)",
	  "check that the peer has RDMA, and that UDP port 4791 gets through" },
	{ "REJECTED", GRAVITY_WARNING, "a peer rejected a connection (REJECTED)",
	  "check that the peer's program listens on that port, and read its log" },
	{ "CONNECT_ERROR", GRAVITY_WARNING, "a connection could not be set up (CONNECT_ERROR)",
	  "read both programs' logs, and diagnose the peer" },
	{ "DEVICE_REMOVAL", GRAVITY_ERROR, "a connection lost its device (DEVICE_REMOVAL)",
	  "make the workload anew, and stop workloads before reloading a driver" },
	{ "MULTICAST_ERROR", GRAVITY_WARNING, "a multicast group failed (MULTICAST_ERROR)",
	  "check the subnet manager, or the switches' IGMP snooping" },
	{ 0 },
};

/* By the names of mlx5, and then of Soft-RoCE. */
static const struct meaning port_counters[] = {
	{ "req_transport_retries_exceeded", GRAVITY_WARNING, "a send ran out of retries",
	  PEER_GONE },
	{ "local_ack_timeout_err", GRAVITY_NOTE, "a send timed out", PEER_GONE },
	{ "packet_seq_err", GRAVITY_NOTE, "a peer missed a packet", LOSSY },
	{ "out_of_sequence", GRAVITY_NOTE, "a packet came out of order", LOSSY },
	{ "out_of_buffer", GRAVITY_NOTE, "a message found no receive buffer", NOT_READY },
	{ "rnr_nak_retry_err", GRAVITY_NOTE, "a peer had no receive buffer", NOT_READY },
	{ "rp_cnp_handled", GRAVITY_NOTE, "it was told to slow down", CONGESTED },
	{ "retry_exceeded_err", GRAVITY_WARNING, "a send ran out of retries", PEER_GONE },
	{ "retry_rnr_exceeded_err", GRAVITY_WARNING, "a peer had no receive buffer", NOT_READY },
	{ "out_of_seq_request", GRAVITY_NOTE, "a packet came out of order", LOSSY },
	{ 0 },
};

static void explain(struct diagnosis *diagnosis, const char *check, const struct point *point,
		    const struct meaning *meaning)
{
	enum gravity gravity;

	while (meaning->detail && !text_equal(meaning->detail, point->detail))
		meaning++;
	if (!meaning->detail || point->value == 0)
		return;
	gravity = meaning->gravity;
	if (gravity != GRAVITY_ERROR && diagnosis_rise(diagnosis, point) > 0)
		gravity--;
	diagnosis_find(diagnosis, gravity, check, "%s %s", meaning->message,
		       diagnosis_tally(diagnosis, point).text);
	diagnosis_advise(diagnosis, "%s", meaning->fix);
}

static void explain_all(struct diagnosis *diagnosis, const char *check, const char *name,
			const char *device, const struct meaning *meanings)
{
	SERIES_EACH(point, &diagnosis->now, name, device) {
		explain(diagnosis, check, point, meanings);
	}
}

static bool has_gid(const struct json *port, const struct ip *address)
{
	const struct json *gids = json_get(port, "gids");
	const struct ip gid = gid_of_address(address);

	for (size_t i = 0; i < json_length(gids); i++)
		if (text_equal(json_text(json_at(gids, i)) ?: "", ip_text(&gid).text))
			return true;
	return false;
}

static void check_gids(struct diagnosis *diagnosis, const struct json *port)
{
	const struct json *addresses = json_get(diagnosis->live, "addresses");
	bool routable = false;

	for (size_t i = 0; i < json_length(addresses); i++) {
		const struct json *item = json_at(addresses, i);
		struct prefix address;

		if (prefix_parse(diagnosis_text(item, "value"), &address) < 0 ||
		    ip_is_link_local(&address.ip))
			continue;
		routable = true;
		if (text_equal(diagnosis_text(item, "origin"), "missing") ||
		    has_gid(port, &address.ip))
			continue;
		diagnosis_find(diagnosis, GRAVITY_ERROR, "gid",
			       "its address %s has no GID, so RDMA cannot use it",
			       ip_text(&address.ip).text);
		diagnosis_advise(diagnosis,
				 "the port's GID table may be full; use fewer addresses or shares");
		return;
	}
	if (routable)
		return;
	diagnosis_find(diagnosis, GRAVITY_WARNING, "gid",
		       "it has no address, so RoCE has no GID that can be routed");
	diagnosis_advise(diagnosis, "add ipam or addresses to the policy %s",
			 diagnosis_text(diagnosis->interface, "policy"));
}

static void check_port(struct diagnosis *diagnosis, const char *name)
{
	const struct json *port = json_get(diagnosis->live, "rdma");
	const struct json *carrier = json_get(diagnosis->live, "carrier");
	const bool roce = json_is_true(json_get(port, "roce"));

	if (!json_get(port, "state")) {
		diagnosis_skip(diagnosis, "its RDMA port",
			       json_get_text(port, "error") ?: "the running vfplugd is too old");
	} else if (carrier && !json_is_true(carrier) &&
		   !text_equal(diagnosis_text(port, "state"), "init")) {
		/* The link's finding is the cause. */
	} else if (!text_equal(diagnosis_text(port, "state"), "active")) {
		diagnosis_find(diagnosis, GRAVITY_ERROR, "port", "the port of %s is %s, not active",
			       name, diagnosis_text(port, "state"));
		diagnosis_advise(diagnosis, "check the cable%s",
				 roce ? " and the switch port" : " and the subnet manager");
	} else if (roce && carrier) {
		check_gids(diagnosis, port);
	}
}

static void report_memlock(struct diagnosis *diagnosis, const struct point *refusals)
{
	const uint64_t limit = diagnosis_number(diagnosis->workload, "memlock_bytes");

	diagnosis_find(diagnosis, GRAVITY_ERROR, "memlock",
		       "a process's memlock limit refused to pin memory %s",
		       diagnosis_tally(diagnosis, refusals).text);
	if (limit)
		diagnosis_advise(
			diagnosis,
			"raise rdmaLimits.memlock of the pool %s from %g MiB and make the workload anew, or register less",
			diagnosis_text(diagnosis->interface, "pool"), (double)limit / (1 << 20));
	else
		diagnosis_advise(
			diagnosis,
			"the pool sets no limit, so raise 'ulimit -l' where the process starts, as in sshd or podman exec");
}

static void report_cgroup(struct diagnosis *diagnosis, const struct point *refusals)
{
	const bool handles = text_equal(refusals->detail, "hca_handle");
	const uint64_t limit = diagnosis_number(json_get(diagnosis->interface, "rdma"),
						handles ? "hca_handles" : "hca_objects");

	diagnosis_find(diagnosis, GRAVITY_ERROR, "rdma-max", "rdma.max refused %s %s",
		       handles ? "to open the device" : "a queue pair, region or other object",
		       diagnosis_tally(diagnosis, refusals).text);
	if (limit)
		diagnosis_advise(diagnosis,
				 "raise rdmaLimits.%s of the pool %s from %" PRIu64
				 " and make the workload anew, or look for a leak",
				 handles ? "hcaHandles" : "hcaObjects",
				 diagnosis_text(diagnosis->interface, "pool"), limit);
	else
		diagnosis_advise(
			diagnosis,
			"the pool sets no limit, so raise %s in rdma.max of the process's cgroup or one above it",
			refusals->detail);
}

static void check_refusals(struct diagnosis *diagnosis)
{
	SERIES_EACH(point, &diagnosis->now, "rdma_limit_refusals_total", diagnosis->device) {
		if (point->value > 0)
			(text_equal(point->detail, "memlock") ? report_memlock
							      : report_cgroup)(diagnosis, point);
	}
}

static void check_queue_pairs(struct diagnosis *diagnosis)
{
	SERIES_EACH(point, &diagnosis->now, "rdma_queue_pair_states", diagnosis->device) {
		if (point->value == 0 || !text_equal(point->detail, "ERR"))
			continue;
		diagnosis_find(diagnosis, GRAVITY_ERROR, "queue-pairs",
			       "%" PRIu64 " queue pair%s in the error state", point->value,
			       point->value == 1 ? " is" : "s are");
		diagnosis_advise(diagnosis, "unless another finding says why, " PEER_GONE);
	}
}

static void check_shortages(struct diagnosis *diagnosis, const char *hca)
{
	CLEANUP(json_free) struct json *shortages = json_new_array();

	shortages_find(&diagnosis->now, shortages);
	for (size_t i = 0; i < json_length(shortages); i++) {
		CLEANUP(buffer_clear) struct buffer text = { 0 };

		if (!text_equal(diagnosis_text(json_at(shortages, i), "device"), hca))
			continue;
		shortage_describe(json_at(shortages, i), &text);
		diagnosis_find(diagnosis, GRAVITY_WARNING, "capacity", "%s", buffer_text(&text));
		diagnosis_advise(
			diagnosis,
			"stop the largest holder, and set rdmaLimits.hcaObjects on the pool %s",
			diagnosis_text(diagnosis->interface, "pool"));
	}
}

/* Of a workload's shares of one card, the first has all the series. */
static bool follows_a_share(const struct diagnosis *diagnosis, const char *name)
{
	const struct json *interfaces = json_get(diagnosis->workload, "interfaces"), *other;

	for (size_t i = 0; (other = json_at(interfaces, i)) != diagnosis->interface; i++)
		if (hardware_hca_of(diagnosis_text(other, "device")).text[0] &&
		    text_equal(diagnosis_text(json_get(other, "rdma"), "device"), name))
			return true;
	return false;
}

static void skip_unless_served(struct diagnosis *diagnosis)
{
	static const struct {
		const char *name;
		const char *what;
	} traced[] = {
		{ "rdma_registration_failures_total", "memory registrations" },
		{ "rdma_limit_refusals_total", "limits" },
		{ "rdma_async_events_total", "asynchronous events" },
	};
	CLEANUP(buffer_clear) struct buffer absent = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(traced); i++)
		if (!series_next(&diagnosis->now, NULL, traced[i].name, diagnosis->device))
			buffer_printf(&absent, "%s%s", absent.length ? ", " : "RDMA's ",
				      traced[i].what);
	if (absent.length > 0)
		diagnosis_skip(
			diagnosis, buffer_text(&absent),
			"metrics.rdmaTracing is off, or the kernel lacks a hook; see 'vfplugctl doctor'");
	if (!series_next(&diagnosis->now, NULL, "rdma_queue_pairs", diagnosis->device))
		diagnosis_skip(diagnosis, "its queue pairs", "the card has not been read yet");
}

void diagnose_rdma(struct diagnosis *diagnosis)
{
	const char *name = json_get_text(json_get(diagnosis->interface, "rdma"), "device");
	const struct device_id hca = hardware_hca_of(diagnosis->device);
	const char *device = diagnosis->device;
	const bool first = !name || !hca.text[0] || !follows_a_share(diagnosis, name);

	if (!name)
		return;
	check_port(diagnosis, name);
	if (diagnosis->no_series)
		return;
	if (first)
		skip_unless_served(diagnosis);
	check_refusals(diagnosis);
	explain_all(diagnosis, "registration", "rdma_registration_failures_total", device,
		    registrations);
	explain_all(diagnosis, "event", "rdma_async_events_total", device, events);
	check_queue_pairs(diagnosis);
	explain_all(diagnosis, "transport", "rdma_events_total", device, port_counters);
	if (!hca.text[0] || !first)
		return;
	explain_all(diagnosis, "event", "rdma_hca_async_events_total", hca.text, hca_events);
	check_shortages(diagnosis, hca.text);
}

/* A series of one of its RDMA interfaces, for the labels of its pod. NULL if there is none. */
static const struct point *find_pod(const struct diagnosis *diagnosis)
{
	const struct json *interfaces = json_get(diagnosis->workload, "interfaces");
	const struct point *found = NULL;

	for (size_t i = 0; !found && i < json_length(interfaces); i++)
		if (json_get(json_at(interfaces, i), "rdma"))
			found = series_next(&diagnosis->now, NULL, "attachment_info",
					    diagnosis_text(json_at(interfaces, i), "device"));
	return found;
}

static void check_connections(struct diagnosis *diagnosis)
{
	const struct point *pod = find_pod(diagnosis);
	bool served = false;

	if (!pod)
		return;
	SERIES_EACH(point, &diagnosis->now, "rdma_connection_failures_total", NULL) {
		if (!point_same_pod(point, pod))
			continue;
		served = true;
		explain(diagnosis, "connection", point, connections);
	}
	if (!served)
		diagnosis_skip(diagnosis, "rdma_cm's connections",
			       "metrics.rdmaTracing is off, or rdma_cm is not loaded");
}

void diagnose_rdma_workload(struct diagnosis *diagnosis)
{
	const size_t unsure = json_length(json_get(diagnosis->workload, "unsure_of_gid"));

	check_connections(diagnosis);
	if (unsure == 0)
		return;
	diagnosis_find(diagnosis, GRAVITY_WARNING, "gid",
		       "%s cannot be told its GIDs, and may take another's on a shared port",
		       unsure == 1 ? "NCCL" : "NCCL and UCX");
	diagnosis_advise(
		diagnosis,
		"give it VFs or one share with an address, or use rdma-gid-index of network-status.json");
}
