/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/queue_pairs.h"

#include <infiniband/verbs.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "ctl/selftest/checks.h"
#include "ctl/selftest/scratch.h"
#include "ctl/selftest/traffic.h"
#include "kernel/ns/netns.h"
#include "kernel/rdma/rdma.h"

#define PATIENCE_USEC (10 * USEC_PER_SEC)
/* More than the largest path MTU, so that a message takes several packets. */
#define MESSAGE_SIZE 8192
#define ACK_TIMEOUT 16 /* 4.096 us * 2^16 = 0.27 s */
#define RETRIES 7

struct party {
	const struct endpoint *endpoint;
	const struct party *peer;
	struct error *error;
	uint32_t index; /* the kernel's, of the device */

	struct ibv_context *context;
	struct ibv_pd *domain;
	struct ibv_mr *region;
	struct ibv_cq *completions;
	struct ibv_qp *pair;
	struct ibv_port_attr port;
	struct ibv_gid_entry gid;
	struct {
		uint8_t sent[MESSAGE_SIZE];
		uint8_t received[MESSAGE_SIZE];
	} memory;
};

static void party_clear(struct party *party)
{
	if (party->pair)
		ibv_destroy_qp(party->pair);
	if (party->completions)
		ibv_destroy_cq(party->completions);
	if (party->region)
		ibv_dereg_mr(party->region);
	if (party->domain)
		ibv_dealloc_pd(party->domain);
	if (party->context)
		ibv_close_device(party->context);
}

static int refused(const struct party *party, int code, const char *action)
{
	if (code == EOPNOTSUPP || code == ENOSYS || code == EPROTONOSUPPORT)
		return error_set(party->error, CHECK_SKIPPED, "the provider of %s cannot %s",
				 party->endpoint->rdma_name, action);
	return error_errno(party->error, code ? -abs(code) : -EIO, "%s cannot %s",
			   party->endpoint->rdma_name, action);
}

/* The library remembers a device under the first name that it saw, so it is asked by index. */
static int find_index(struct party *party)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices devices = { 0 };
	const char *name = party->endpoint->rdma_name;
	const int r = rdma_list(party->endpoint->scratch->fd, &devices, party->error);

	for (size_t i = 0; r == 0 && i < devices.count; i++)
		if (text_equal(devices.items[i].name, name)) {
			party->index = devices.items[i].index;
			return 0;
		}
	return r < 0 ? r : error_set(party->error, -ENODEV, "the namespace does not see %s", name);
}

static int open_device(struct party *party)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	int code = ENODEV;

	for (size_t i = 0; list && list[i] && !party->context; i++)
		if (ibv_get_device_index(list[i]) == (int)party->index) {
			party->context = ibv_open_device(list[i]);
			code = errno;
		}
	if (list)
		ibv_free_device_list(list);
	if (!party->context)
		return refused(party, code, "be opened");
	if (party->context->device->transport_type != IBV_TRANSPORT_IB)
		return error_set(party->error, CHECK_SKIPPED, "%s is neither InfiniBand nor RoCE",
				 party->endpoint->rdma_name);
	code = ibv_query_port(party->context, party->endpoint->rdma_port, &party->port);
	if (code != 0)
		return refused(party, code, "describe its port");
	if (party->port.state != IBV_PORT_ACTIVE)
		return error_set(party->error, CHECK_SKIPPED, "the port of %s is not active",
				 party->endpoint->rdma_name);
	return 0;
}

static bool is_own_gid(const struct party *party)
{
	const struct ibv_gid_entry *entry = &party->gid;

	return entry->gid_type == IBV_GID_TYPE_IB ||
	       (entry->gid_type == IBV_GID_TYPE_ROCE_V2 &&
		memcmp(entry->gid.raw, party->endpoint->address.bytes, sizeof(entry->gid)) == 0);
}

/* The kernel makes an address's GID a moment after the address. */
static int find_gid(struct party *party)
{
	const uint64_t deadline_usec = clock_now_usec() + PATIENCE_USEC;

	if (party->port.link_layer == IBV_LINK_LAYER_ETHERNET && !party->endpoint->ifindex)
		return error_set(party->error, CHECK_SKIPPED, "%s has no link for a RoCE address",
				 party->endpoint->rdma_name);
	do {
		for (int i = 0; i < party->port.gid_tbl_len; i++)
			if (ibv_query_gid_ex(party->context, party->endpoint->rdma_port, i,
					     &party->gid, 0) == 0 &&
			    is_own_gid(party))
				return 0;
	} while (clock_pause_before(deadline_usec));
	return error_set(party->error, -ENODATA, "%s has made no GID for its link's address",
			 party->endpoint->rdma_name);
}

static int open_here(void *userdata)
{
	struct party *party = userdata;
	struct ibv_qp_init_attr wanted = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1, 0 } };
	const int r = open_device(party);

	if (r != 0)
		return r;
	party->domain = ibv_alloc_pd(party->context);
	if (!party->domain)
		return refused(party, errno, "make a protection domain");
	party->completions = ibv_create_cq(party->context, 2, NULL, NULL, 0);
	if (!party->completions)
		return refused(party, errno, "make a completion queue");
	wanted.send_cq = wanted.recv_cq = party->completions;
	party->pair = ibv_create_qp(party->domain, &wanted);
	if (!party->pair)
		return refused(party, errno, "make a reliable queue pair");
	party->region = ibv_reg_mr(party->domain, &party->memory, sizeof(party->memory),
				   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	return party->region ? find_gid(party) : refused(party, errno, "register memory");
}

static int connect_here(void *userdata)
{
	const struct party *party = userdata, *peer = party->peer;
	const uint8_t port = (uint8_t)party->endpoint->rdma_port;
	struct ibv_qp_attr wanted = {
		.qp_state = IBV_QPS_INIT,
		.port_num = port,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = MIN(party->port.active_mtu, peer->port.active_mtu),
		.dest_qp_num = peer->pair->qp_num,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		/* InfiniBand's VFs share a LID, and need the GID too. */
		.ah_attr = { .is_global = 1,
			     .dlid = peer->port.lid,
			     .port_num = port,
			     .grh = { .dgid = peer->gid.gid,
				      .sgid_index = (uint8_t)party->gid.gid_index,
				      .hop_limit = 1 } },
	};
	int code =
		ibv_modify_qp(party->pair, &wanted,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);

	wanted.qp_state = IBV_QPS_RTR;
	if (code == 0)
		code = ibv_modify_qp(party->pair, &wanted,
				     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
					     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
					     IBV_QP_MIN_RNR_TIMER);
	wanted.qp_state = IBV_QPS_RTS;
	if (code == 0)
		code = ibv_modify_qp(party->pair, &wanted,
				     IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
					     IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
					     IBV_QP_MAX_QP_RD_ATOMIC);
	return code != 0 ? refused(party, code, "connect a queue pair") : 0;
}

static int write_here(void *userdata)
{
	const uint64_t deadline_usec = clock_now_usec() + PATIENCE_USEC;
	struct party *party = userdata;
	const struct party *peer = party->peer;
	const char *name = party->endpoint->rdma_name;
	struct ibv_sge piece = { (uintptr_t)party->memory.sent, MESSAGE_SIZE, party->region->lkey };
	struct ibv_send_wr *bad,
		request = { .sg_list = &piece,
			    .num_sge = 1,
			    .opcode = IBV_WR_RDMA_WRITE,
			    .send_flags = IBV_SEND_SIGNALED,
			    .wr.rdma = { (uintptr_t)peer->memory.received, peer->region->rkey } };
	struct ibv_wc completion;
	int r;

	for (size_t i = 0; i < MESSAGE_SIZE; i++)
		party->memory.sent[i] = (uint8_t)(i % 251 + 1);
	r = ibv_post_send(party->pair, &request, &bad);
	if (r != 0)
		return refused(party, r, "start a write");
	do
		r = ibv_poll_cq(party->completions, 1, &completion);
	while (r == 0 && clock_pause_before(deadline_usec));
	if (r <= 0 || completion.status != IBV_WC_SUCCESS)
		return error_set(party->error, -EHOSTUNREACH, "a write from %s failed: %s", name,
				 r <= 0 ? "it did not end" : ibv_wc_status_str(completion.status));
	/* A card may acknowledge a write before it is in memory. */
	while (memcmp(party->memory.sent, peer->memory.received, MESSAGE_SIZE) != 0)
		if (!clock_pause_before(deadline_usec))
			return error_set(party->error, -EIO, "a write from %s arrived damaged",
					 name);
	return 0;
}

int queue_pairs_exchange(const struct endpoint *a, const struct endpoint *b, struct error *error)
{
	static int (*const stages[])(void *) = { open_here, connect_here, write_here };
	CLEANUP(party_clear) struct party first = { .endpoint = a, .error = error };
	CLEANUP(party_clear) struct party second = { .endpoint = b, .error = error };
	int r = find_index(&first) ?: find_index(&second);

	first.peer = &second;
	second.peer = &first;
	if (r == 0)
		error_write(error, 0, "cannot enter the namespace");
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(stages); i++) {
		r = netns_run(a->scratch->fd, stages[i], &first);
		if (r == 0)
			r = netns_run(b->scratch->fd, stages[i], &second);
	}
	return r != 0 ? r : error_set(error, 0, "a write of %d bytes each way", MESSAGE_SIZE);
}
