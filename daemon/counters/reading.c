/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/reading.h"

#include <linux/netlink.h>

#include "base/text.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"
#include "kernel/rdma/rdma_counters.h"

/* Best first: InfiniBand's own, then those of Soft-RoCE and of EFA and bnxt_re. */
static const struct {
	const char *name;
	enum rdma_traffic traffic;
	unsigned unit;
} traffic_counters[] = {
	{ "port_rcv_data", RDMA_RECEIVE_BYTES, 4 },
	{ "port_xmit_data", RDMA_TRANSMIT_BYTES, 4 },
	{ "port_rcv_packets", RDMA_RECEIVE_PACKETS, 1 },
	{ "port_xmit_packets", RDMA_TRANSMIT_PACKETS, 1 },
	{ "rcvd_bytes", RDMA_RECEIVE_BYTES, 1 },
	{ "sent_bytes", RDMA_TRANSMIT_BYTES, 1 },
	{ "rcvd_pkts", RDMA_RECEIVE_PACKETS, 1 },
	{ "sent_pkts", RDMA_TRANSMIT_PACKETS, 1 },
	{ "rx_bytes", RDMA_RECEIVE_BYTES, 1 },
	{ "tx_bytes", RDMA_TRANSMIT_BYTES, 1 },
	{ "rx_pkts", RDMA_RECEIVE_PACKETS, 1 },
	{ "tx_pkts", RDMA_TRANSMIT_PACKETS, 1 },
};

/* irdma has none of those, and counts each IP version by itself. These are events as well. */
static const char *const split_counters[RDMA_TRAFFIC_COUNT][2] = {
	[RDMA_RECEIVE_BYTES] = { "ip4InOctets", "ip6InOctets" },
	[RDMA_TRANSMIT_BYTES] = { "ip4OutOctets", "ip6OutOctets" },
	[RDMA_RECEIVE_PACKETS] = { "ip4InPkts", "ip6InPkts" },
	[RDMA_TRANSMIT_PACKETS] = { "ip4OutPkts", "ip6OutPkts" },
};

const char *const rdma_traffic_names[RDMA_TRAFFIC_COUNT] = {
	[RDMA_RECEIVE_BYTES] = "receive_bytes",
	[RDMA_TRANSMIT_BYTES] = "transmit_bytes",
	[RDMA_RECEIVE_PACKETS] = "receive_packets",
	[RDMA_TRANSMIT_PACKETS] = "transmit_packets",
};

const char *const vf_counter_keys[VF_COUNTER_COUNT] = {
	[VF_RX_BYTES] = "rx_bytes",	[VF_TX_BYTES] = "tx_bytes",
	[VF_RX_PACKETS] = "rx_packets", [VF_TX_PACKETS] = "tx_packets",
	[VF_RX_DROPPED] = "rx_dropped", [VF_TX_DROPPED] = "tx_dropped",
};

bool vf_counters_are_blank(const struct vf_counters *vf)
{
	for (enum vf_counter i = 0; i < VF_COUNTER_COUNT; i++)
		if (vf->value[i])
			return false;
	return true;
}

int reading_take_pf(struct reading *reading, int pf_ifindex, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *host = NULL;
	const int r = netlink_open(-1, NETLINK_ROUTE, &host);

	if (r < 0)
		return error_errno(error, r, "cannot open a netlink socket");
	return vf_statistics_read(host, pf_ifindex, &reading->vfs, error);
}

static bool is_event(const char *name)
{
	/* Settings and levels that drivers keep among their counters. */
	if (text_equal(name, "lifespan") || text_after(name, "active_") ||
	    text_after(name, "watermark_"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(traffic_counters); i++)
		if (text_equal(name, traffic_counters[i].name))
			return false;
	return true;
}

/* One half alone would be a false total. */
static int add_split_counter(struct reading *reading, const struct rdma_counters *counters,
			     enum rdma_traffic traffic)
{
	uint64_t sum = 0;
	size_t found = 0;

	for (size_t i = 0; i < counters->count; i++)
		if (text_equal(counters->items[i].name, split_counters[traffic][0]) ||
		    text_equal(counters->items[i].name, split_counters[traffic][1])) {
			sum += counters->items[i].value;
			found++;
		}
	return found == 2 ? counts_add(&reading->rdma_traffic, rdma_traffic_names[traffic], sum)
			  : 0;
}

static int sort_counters(struct reading *reading, const struct rdma_counters *counters)
{
	int r = 0;

	for (size_t i = 0; i < ARRAY_SIZE(traffic_counters); i++)
		for (size_t k = 0; r == 0 && k < counters->count; k++)
			if (text_equal(counters->items[k].name, traffic_counters[i].name))
				r = counts_add(&reading->rdma_traffic,
					       rdma_traffic_names[traffic_counters[i].traffic],
					       counters->items[k].value * traffic_counters[i].unit);
	for (enum rdma_traffic i = 0; r == 0 && i < RDMA_TRAFFIC_COUNT; i++)
		r = add_split_counter(reading, counters, i);
	for (size_t k = 0; r == 0 && k < counters->count; k++)
		if (is_event(counters->items[k].name))
			r = counts_add(&reading->rdma_events, counters->items[k].name,
				       counters->items[k].value);
	return r;
}

static void add_objects(struct rdma_objects *sum, const struct rdma_objects *more)
{
	sum->queue_pairs += more->queue_pairs;
	sum->memory_regions += more->memory_regions;
	sum->registered_bytes += more->registered_bytes;
	for (size_t state = 0; state < RDMA_QP_STATES; state++)
		sum->queue_pairs_in[state] += more->queue_pairs_in[state];
}

static int add_user(struct reading *reading, const struct rdma_user *user, bool shared)
{
	struct rdma_objects own = { user->queue_pairs, user->memory_regions,
				    .registered_bytes = user->registered_bytes };
	uint64_t inode;
	char path[48];

	if (!user->pid)
		return 0;
	for (size_t state = 0; state < RDMA_QP_STATES; state++)
		own.queue_pairs_in[state] = user->queue_pairs_in[state];
	add_objects(&reading->objects, &own);
	TEXT_FORMAT(path, "/proc/%d/ns/net", (int)user->pid);
	if (!shared || netns_inode(path, &inode) < 0)
		return 0;
	return ARRAY_APPEND(reading->namespaces, reading->namespace_count,
			    (struct rdma_namespace){ inode, own });
}

int reading_take_port(struct reading *reading, int netns_fd, const struct rdma_device *device,
		      bool shared, struct error *error)
{
	CLEANUP(rdma_counters_clear) struct rdma_counters counters = { 0 };
	CLEANUP(rdma_users_clear) struct rdma_users users = { 0 };
	int r = rdma_counters_read(netns_fd, device, &counters, error);

	if (r < 0)
		return r;
	reading->rdma_traffic.epoch = reading->rdma_events.epoch = device->index;
	r = sort_counters(reading, &counters);
	/* The counters are of use without these. */
	reading->has_objects = rdma_users_read(netns_fd, device, &users, error) == 0;
	for (size_t i = 0; r == 0 && i < users.count; i++)
		r = add_user(reading, &users.items[i], shared);
	return r < 0 ? error_no_memory(error) : 0;
}

struct rdma_objects reading_objects_of(const struct reading *reading, uint64_t netns_inode)
{
	struct rdma_objects sum = { 0 };

	for (size_t i = 0; i < reading->namespace_count; i++)
		if (reading->namespaces[i].netns_inode == netns_inode)
			add_objects(&sum, &reading->namespaces[i].objects);
	return sum;
}

void reading_clear(struct reading *reading)
{
	vf_statistics_clear(&reading->vfs);
	counts_clear(&reading->rdma_traffic);
	counts_clear(&reading->rdma_events);
	free(reading->namespaces);
	*reading = (struct reading){ 0 };
}
