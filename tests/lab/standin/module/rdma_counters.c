/* SPDX-License-Identifier: GPL-2.0-only */
/* An RDMA port's counters, under each family's names. They count the frames of its link. */
#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>
#include <rdma/ib_verbs.h>

#include "standin.h"

/* Where the attribute starts in a performance management datagram's data. */
#define ATTRIBUTE_AT 40

/* In fours: bytes and packets received, and then sent. */
static const struct rdma_stat_desc names_by_ip_version[] = {
	{ "ip4InOctets" }, { "ip4InPkts" }, { "ip4OutOctets" }, { "ip4OutPkts" },
	{ "ip6InOctets" }, { "ip6InPkts" }, { "ip6OutOctets" }, { "ip6OutPkts" },
};
static const struct rdma_stat_desc plain_names[] = {
	{ "rx_bytes" },
	{ "rx_pkts" },
	{ "tx_bytes" },
	{ "tx_pkts" },
};
static const struct rdma_stat_desc error_names[] = { { "out_of_buffer" }, { "out_of_sequence" } };

static struct rdma_hw_stats *new_hw_counters(struct ib_device *device, u32 port)
{
	if (family->counters == COUNTERS_BY_IP_VERSION)
		return rdma_alloc_hw_stats_struct(names_by_ip_version,
						  ARRAY_SIZE(names_by_ip_version), 0);
	if (family->counters == COUNTERS_PLAIN)
		return rdma_alloc_hw_stats_struct(plain_names, ARRAY_SIZE(plain_names), 0);
	return rdma_alloc_hw_stats_struct(error_names, ARRAY_SIZE(error_names), 0);
}

static void put_four(u64 *values, const struct tally *tallies)
{
	values[0] = tallies[RECEIVED].bytes;
	values[1] = tallies[RECEIVED].packets;
	values[2] = tallies[SENT].bytes;
	values[3] = tallies[SENT].packets;
}

static int read_hw_counters(struct ib_device *device, struct rdma_hw_stats *counters, u32 port,
			    int index)
{
	const struct function *f = rdma_function(device);

	if (family->counters != COUNTERS_PORT)
		put_four(counters->value, f->all);
	if (family->counters == COUNTERS_BY_IP_VERSION) {
		put_four(counters->value + 4, f->ipv6);
		for (int i = 0; i < 4; i++)
			counters->value[i] -= counters->value[4 + i];
	}
	return counters->num_counters;
}

/* The kernel asks this way for the files of the port's `counters` folder. */
static int read_port_counters(struct ib_device *device, int flags, u32 port,
			      const struct ib_wc *completion, const struct ib_grh *route,
			      const struct ib_mad *question, struct ib_mad *answer, size_t *size,
			      u16 *pkey_index)
{
	const struct tally *tallies = rdma_function(device)->all;
	struct ib_pma_portcounters_ext *counters = (void *)(answer->data + ATTRIBUTE_AT);
	struct ib_class_port_info *class = (void *)(answer->data + ATTRIBUTE_AT);

	if (question->mad_hdr.attr_id == IB_PMA_CLASS_PORT_INFO) {
		class->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	} else if (question->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT) {
		/* In words of four bytes. */
		counters->port_rcv_data = cpu_to_be64(tallies[RECEIVED].bytes / 4);
		counters->port_xmit_data = cpu_to_be64(tallies[SENT].bytes / 4);
		counters->port_rcv_packets = cpu_to_be64(tallies[RECEIVED].packets);
		counters->port_xmit_packets = cpu_to_be64(tallies[SENT].packets);
	}
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

void rdma_counters_offer(struct ib_device *device)
{
	const struct ib_device_ops ops = {
		.alloc_hw_port_stats = new_hw_counters,
		.get_hw_stats = read_hw_counters,
		.process_mad = family->counters == COUNTERS_PORT ? read_port_counters : NULL,
	};

	ib_set_device_ops(device, &ops);
}
