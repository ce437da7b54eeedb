/* SPDX-License-Identifier: Apache-2.0 */
#include "core/inspection.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <net/if.h>

#include "attach/bond_leg.h"
#include "attach/drift.h"
#include "attach/locate.h"
#include "base/array.h"
#include "base/jobs.h"
#include "base/json.h"
#include "core/commands.h"
#include "core/link_changes.h"
#include "core/view.h"
#include "core/waiter.h"
#include "core/workload.h"
#include "kernel/ip/pod_compare.h"
#include "kernel/netlink/netlink.h"
#include "kernel/pci/vf_statistics.h"

/* The caller and the job each hold it. Only the worker touches the rest until the job is done. */
struct inspection {
	struct core *core;
	void *job; /* NULL once that has ended */
	bool abandoned;

	struct json *workload;
	int netns_fd;
	struct inspected {
		struct lease *lease;
		struct json *live; /* in `workload` */
	} * items;
	size_t count;
};

static void add_counters(struct json *live, const struct vf_counters *counters)
{
	static const char *const keys[VF_COUNTER_COUNT] = {
		[VF_RX_BYTES] = "receive_bytes",     [VF_TX_BYTES] = "transmit_bytes",
		[VF_RX_PACKETS] = "receive_packets", [VF_TX_PACKETS] = "transmit_packets",
		[VF_RX_DROPPED] = "receive_dropped", [VF_TX_DROPPED] = "transmit_dropped",
	};
	struct json *object = NULL;

	for (enum vf_counter i = 0; counters && i < VF_COUNTER_COUNT; i++) {
		if (!counters->present[i])
			continue;
		if (!object)
			object = json_add_object(live, "counters");
		json_add_u64(object, keys[i], counters->value[i]);
	}
}

static void add_compared(struct json *live, const char *key, const char *omitted_key,
			 const struct compared_list *list)
{
	static const char *const origins[] = {
		[COMPARED_GIVEN] = "lease",
		[COMPARED_AUTOMATIC] = "kernel",
		[COMPARED_ADDED] = "added",
		[COMPARED_MISSING] = "missing",
	};
	struct json *array = json_add_array(live, key);

	for (size_t i = 0; i < list->count; i++) {
		struct json *item = json_add_object(array, NULL);

		json_add_text(item, "value", list->items[i].text);
		json_add_text(item, "origin", origins[list->items[i].origin]);
	}
	json_add_nonzero(live, omitted_key, list->omitted);
}

static int read_link(struct lease_op *op, struct json *live, struct error *error)
{
	CLEANUP(pod_comparison_clear) struct pod_comparison comparison = { 0 };
	CLEANUP(addressing_clear) struct addressing given = { 0 };
	const struct link *link = &op->link;
	struct vf_counters counters;
	int r = locate_in_pod(op, error);

	if (r < 0)
		return r == -ENODEV ? error_set(error, r, "its link is not in the workload") : r;
	bond_merge_state(op->pod, -1, &op->lease->settings.bond, &op->link);
	if (link_changes_list_given(op->lease, &given) < 0)
		return error_no_memory(error);
	r = pod_compare(op->pod, lease_op_ifindex(op), &given, &comparison, error);
	if (r < 0)
		return r;
	json_add_text(live, "name", link->name);
	json_add_bool(live, "up", link->flags & IFF_UP);
	json_add_bool(live, "carrier", link->carrier);
	json_add_text(live, "mac", hwaddr_text(&link->mac).text);
	json_add_u64(live, "mtu", link->mtu);
	add_compared(live, "addresses", "omitted_addresses", &comparison.addresses);
	add_compared(live, "routes", "omitted_routes", &comparison.routes);
	link_changes_list(link_changes_find(op->lease, link, &comparison),
			  json_add_array(live, "modified"));
	r = link_counters_read(op->pod, link->ifindex, &counters, error);
	if (r == 0)
		add_counters(live, &counters);
	return r;
}

static void add_setting(struct json *object, unsigned setting, const struct vf_state *state)
{
	const char *key = drift_setting_name(setting);

	if (setting == DRIFT_MAC) {
		if (state->admin_mac.length)
			json_add_text(object, key, hwaddr_text(&state->admin_mac).text);
	} else if (state->settings.present[setting]) {
		const uint32_t value = state->settings.value[setting];

		if (setting == VF_SPOOF_CHECK || setting == VF_TRUST)
			json_add_bool(object, key, value);
		else if (setting == VF_VLAN_PROTO || setting == VF_LINK_STATE)
			json_add_text(object, key, vf_value_text(setting, value).text);
		else
			json_add_u64(object, key, value);
	}
}

static int read_pf(struct lease_op *op, struct json *live, struct error *error)
{
	CLEANUP(vf_statistics_clear) struct vf_statistics statistics = { 0 };
	CLEANUP(link_clear) struct link pf_link = { 0 };
	const struct lease *lease = op->lease;
	struct json *pf, *settings, *drifted;
	struct vf_state now, expected;
	struct drift drift;
	struct vf vf;
	int r = scan_one(lease->hardware.id, &op->info, error);

	if (r < 0)
		return r;
	vf = (struct vf){ op->host, op->info.pf_ifindex, lease->hardware.vf_index,
			  op->info.pf_driver };
	r = vf_read(&vf, &now, error);
	if (r < 0)
		return r;
	expected = drift_expected(lease, vf.pf_driver);
	drift = drift_find(lease, vf.pf_driver, &now, &op->link.mac);
	pf = json_add_object(live, "pf");
	json_add_text(pf, "name", op->info.hardware.pf_name);
	json_add_u64(pf, "vf", vf.index);
	json_add_bool(pf, "carrier", !op->info.no_carrier);
	if (link_get(op->host, vf.pf_ifindex, &pf_link, error) == 0)
		json_add_u64(pf, "mtu", pf_link.mtu);
	settings = json_add_object(pf, "settings");
	drifted = json_add_object(pf, "expected");
	for (unsigned i = 0; i < DRIFT_SETTING_COUNT; i++) {
		add_setting(settings, i, &now);
		if (drift.settings >> i & 1)
			add_setting(drifted, i, &expected);
	}
	if (lease_has_link(lease))
		return 0;
	r = vf_statistics_read(op->host, vf.pf_ifindex, &statistics, error);
	add_counters(live, vf_statistics_find(&statistics, vf.index));
	return r;
}

static void read_rdma(const struct lease_op *op, int netns_fd, struct json *object)
{
	CLEANUP(verbs_port_clear) struct verbs_port port = { 0 };
	struct error error;

	if (verbs_probe(netns_fd, &op->lease->rdma.device, op->link.ifindex, &port, &error) < 0) {
		json_add_text(object, "error", error.message);
		return;
	}
	json_add_text(object, "state", port.state);
	json_add_bool(object, "roce", port.roce);
	json_add_strv(object, "gids", &port.gids);
}

/* It only reads, so it needs no lock, and can run beside any other job. */
static void read_interface(struct lease_op *op, int netns_fd, struct json *live)
{
	struct error link_error, pf_error;
	const bool no_link = lease_has_link(op->lease) && read_link(op, live, &link_error) < 0;
	const bool no_pf = drift_applies(op->lease) && read_pf(op, live, &pf_error) < 0;

	if (no_link || no_pf)
		json_add_text(live, "error", no_link ? link_error.message : pf_error.message);
	if (lease_has_rdma(op->lease))
		read_rdma(op, netns_fd, json_add_object(live, "rdma"));
	link_clear(&op->link);
}

static int run(void *data, struct error *error)
{
	const struct inspection *own = *(struct inspection **)data;
	CLEANUP(netlink_free) struct netlink *host = NULL;
	CLEANUP(netlink_free) struct netlink *pod = NULL;
	int r = netlink_open(-1, NETLINK_ROUTE, &host);

	if (r == 0 && own->count > 0)
		r = netlink_open(own->netns_fd, NETLINK_ROUTE, &pod);
	if (r < 0)
		return error_errno(error, r, "cannot open a netlink socket");
	for (size_t i = 0; i < own->count; i++) {
		struct lease_op op = LEASE_OP_NONE;

		op.lease = own->items[i].lease;
		op.host = host;
		op.pod = pod;
		read_interface(&op, own->netns_fd, own->items[i].live);
	}
	return 0;
}

static void done(void *data, int result, struct error *error)
{
	const struct inspection *own = *(struct inspection **)data;

	waiters_resolve(own->core, own, WAIT_ATTACHED, result, error->message);
}

static void destroy(struct inspection *own)
{
	for (size_t i = 0; i < own->count; i++)
		lease_free(&own->items[i].lease);
	free(own->items);
	fd_close(&own->netns_fd);
	json_free(&own->workload);
	free(own);
}

static void clear(void *data)
{
	struct inspection *own = *(struct inspection **)data;

	own->job = NULL;
	fd_close(&own->netns_fd);
	if (own->abandoned)
		destroy(own);
}

static const struct job_type inspection_job = { sizeof(struct inspection *), 4, run, done, clear };

static int add_interface(struct inspection *own, const struct attachment *attachment,
			 struct json *object)
{
	const uint64_t attached_usec = attachment->lease->attached_usec, now = clock_now_usec();
	struct inspected *item;

	if (attachment_status(attachment) != DEVICE_ATTACHED)
		return 0;
	if (attached_usec && attached_usec <= now)
		json_add_u64(object, "age_seconds", (now - attached_usec) / USEC_PER_SEC);
	item = ARRAY_ADD(own->items, own->count);
	if (!item)
		return -ENOMEM;
	item->live = json_add_object(object, "live");
	return lease_copy(attachment->lease, &item->lease);
}

struct outdated_search {
	const struct owner *owner;
	struct json *workload;
	struct json *rows;
};

static void add_outdated(void *userdata, const struct outdated *outdated)
{
	struct outdated_search *search = userdata;
	struct json *row;

	if (outdated->owner != search->owner)
		return;
	if (!search->rows)
		search->rows = json_add_array(search->workload, "outdated");
	row = json_add_object(search->rows, NULL);
	json_add_text(row, "policy", outdated->policy);
	json_add_text(row, "reason", outdated->reason);
}

int inspection_start(const struct workload *workload, struct inspection **ret)
{
	struct inspection *own = malloc(sizeof(*own));
	const struct json *interfaces;
	int r = 0;

	if (!own)
		return -ENOMEM;
	*own = (struct inspection){ .core = workload->core,
				    .workload = json_new_object(),
				    .netns_fd = -1 };
	status_workload_to_json(workload, own->workload);
	view_each_outdated(own->core, own->core->config, add_outdated,
			   &(struct outdated_search){ &workload->owner, own->workload, NULL });
	interfaces = json_get(own->workload, "interfaces");
	for (size_t i = 0; r == 0 && i < workload->attachment_count; i++)
		r = add_interface(own, workload->attachments[i],
				  (struct json *)json_at(interfaces, i));
	if (r == 0 && own->count > 0) {
		own->netns_fd = fcntl(workload->netns.fd, F_DUPFD_CLOEXEC, 3);
		r = own->netns_fd < 0 ? -errno : 0;
	}
	if (r == 0)
		own->job = job_start(own->core->jobs, &inspection_job, NULL, &own);
	if (!own->job) {
		destroy(own);
		return r < 0 ? r : -ENOMEM;
	}
	*ret = own;
	return 0;
}

struct json *inspection_take(struct inspection *inspection)
{
	return TAKE_PTR(inspection->workload);
}

void inspection_free(void *inspection)
{
	struct inspection *own = inspection;

	if (!own->job) {
		destroy(own);
		return;
	}
	own->abandoned = true;
	job_skip(own->job, -ECANCELED, "cancelled");
}
