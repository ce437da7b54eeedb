/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/scrape.h"

#include "base/text.h"

enum capacity {
	MAX_QUEUE_PAIRS,
	MAX_MEMORY_REGIONS,
};

static void add_vf(struct scrape *scrape, const struct row *row)
{
	const enum vf_counter counter = scrape->metric->which;
	const struct count *item = counts_find(&row->hw.vf, vf_counter_keys[counter]);

	if (item && (item->total || row->hw.vf_keeps[counter]))
		scrape_add(scrape, &row->labels, item->total);
}

static void add_traffic(struct scrape *scrape, const struct row *row)
{
	const struct count *item =
		counts_find(&row->hw.rdma_traffic, rdma_traffic_names[scrape->metric->which]);

	if (item)
		scrape_add(scrape, &row->labels, item->total);
}

static void add_events(struct scrape *scrape, const struct row *row)
{
	const struct counts *events = &row->hw.rdma_events;

	for (size_t i = 0; i < events->count; i++)
		if (events->items[i].current)
			scrape_add_with(scrape, &row->labels, "counter", events->items[i].name,
					events->items[i].total);
}

static void add_queue_pairs(struct scrape *scrape, const struct row *row)
{
	if (row->hw.has_objects)
		scrape_add(scrape, &row->labels, row->hw.objects.queue_pairs);
}

static void add_memory_regions(struct scrape *scrape, const struct row *row)
{
	if (row->hw.has_objects)
		scrape_add(scrape, &row->labels, row->hw.objects.memory_regions);
}

static void add_queue_pair_states(struct scrape *scrape, const struct row *row)
{
	static const char *const states[RDMA_QP_STATES] = { "RESET", "INIT", "RTR", "RTS",
							    "SQD",   "SQE",  "ERR" };

	for (size_t i = 0; row->hw.has_objects && i < RDMA_QP_STATES; i++)
		scrape_add_with(scrape, &row->labels, "state", states[i],
				row->hw.objects.queue_pairs_in[i]);
}

static void add_registered_bytes(struct scrape *scrape, const struct row *row)
{
	if (row->hw.has_objects)
		scrape_add(scrape, &row->labels, row->hw.objects.registered_bytes);
}

/* Each lease has them from the daemon's last look at its port. */
static void add_capacity(struct scrape *scrape, const struct row *hca)
{
	for (size_t i = 0; i < scrape->attachments.count; i++) {
		const struct lease *lease = scrape->attachments.items[i].device.attachment.lease;
		const uint32_t limit = scrape->metric->which == MAX_QUEUE_PAIRS
					       ? lease->rdma.port.max_queue_pairs
					       : lease->rdma.port.max_memory_regions;

		if (limit && text_equal(hardware_hca_of(lease->hardware.id).text, hca->device.id)) {
			scrape_add(scrape, &hca->labels, limit);
			return;
		}
	}
}

static void add_unreadable(struct scrape *scrape, const struct row *row)
{
	if (row->hw.failing)
		scrape_add(scrape, &row->labels, 1);
}

static const struct metric attachment_metrics[] = {
	{ "vfplug_hw_receive_bytes_total", "counter",
	  "Bytes received since the attach, as the PF counts them.", .each = add_vf,
	  .which = VF_RX_BYTES },
	{ "vfplug_hw_transmit_bytes_total", "counter",
	  "Bytes sent since the attach, as the PF counts them.", .each = add_vf,
	  .which = VF_TX_BYTES },
	{ "vfplug_hw_receive_packets_total", "counter",
	  "Packets received since the attach, as the PF counts them.", .each = add_vf,
	  .which = VF_RX_PACKETS },
	{ "vfplug_hw_transmit_packets_total", "counter",
	  "Packets sent since the attach, as the PF counts them.", .each = add_vf,
	  .which = VF_TX_PACKETS },
	{ "vfplug_hw_receive_dropped_total", "counter",
	  "Packets for the VF that the card has dropped since the attach.", .each = add_vf,
	  .which = VF_RX_DROPPED },
	{ "vfplug_hw_transmit_dropped_total", "counter",
	  "Packets from the VF that the card has dropped since the attach.", .each = add_vf,
	  .which = VF_TX_DROPPED },
	{ "vfplug_rdma_receive_bytes_total", "counter",
	  "Bytes that the RDMA port received, since the attach.", .each = add_traffic,
	  .which = RDMA_RECEIVE_BYTES },
	{ "vfplug_rdma_transmit_bytes_total", "counter",
	  "Bytes that the RDMA port sent, since the attach.", .each = add_traffic,
	  .which = RDMA_TRANSMIT_BYTES },
	{ "vfplug_rdma_receive_packets_total", "counter",
	  "Packets that the RDMA port received, since the attach.", .each = add_traffic,
	  .which = RDMA_RECEIVE_PACKETS },
	{ "vfplug_rdma_transmit_packets_total", "counter",
	  "Packets that the RDMA port sent, since the attach.", .each = add_traffic,
	  .which = RDMA_TRANSMIT_PACKETS },
	{ "vfplug_rdma_events_total", "counter",
	  "The RDMA port's other counters, since the attach.", .each = add_events },
	{ "vfplug_rdma_queue_pairs", "gauge", "Queue pairs of the workload's processes.",
	  .each = add_queue_pairs },
	{ "vfplug_rdma_memory_regions", "gauge", "Memory regions of the workload's processes.",
	  .each = add_memory_regions },
	{ "vfplug_rdma_queue_pair_states", "gauge", "The workload's queue pairs in each state.",
	  .each = add_queue_pair_states },
	{ "vfplug_rdma_registered_bytes", "gauge", "The lengths of the workload's memory regions.",
	  .each = add_registered_bytes },
	{ "vfplug_attachment_unreadable", "gauge",
	  "1 for each interface whose driver fails or hangs when asked.", .each = add_unreadable },
};

static const struct metric hca_metrics[] = {
	{ "vfplug_rdma_hca_receive_bytes_total", "counter",
	  "Bytes that the RDMA port received, for all who share it.", .each = add_traffic,
	  .which = RDMA_RECEIVE_BYTES },
	{ "vfplug_rdma_hca_transmit_bytes_total", "counter",
	  "Bytes that the RDMA port sent, for all who share it.", .each = add_traffic,
	  .which = RDMA_TRANSMIT_BYTES },
	{ "vfplug_rdma_hca_receive_packets_total", "counter",
	  "Packets that the RDMA port received, for all who share it.", .each = add_traffic,
	  .which = RDMA_RECEIVE_PACKETS },
	{ "vfplug_rdma_hca_transmit_packets_total", "counter",
	  "Packets that the RDMA port sent, for all who share it.", .each = add_traffic,
	  .which = RDMA_TRANSMIT_PACKETS },
	{ "vfplug_rdma_hca_events_total", "counter",
	  "The RDMA port's other counters, for all who share it.", .each = add_events },
	{ "vfplug_rdma_hca_queue_pairs", "gauge", "Queue pairs of all processes on the shared HCA.",
	  .each = add_queue_pairs },
	{ "vfplug_rdma_hca_memory_regions", "gauge",
	  "Memory regions of all processes on the shared HCA.", .each = add_memory_regions },
	{ "vfplug_rdma_hca_max_queue_pairs", "gauge", "Queue pairs that the shared HCA can have.",
	  .each = add_capacity, .which = MAX_QUEUE_PAIRS },
	{ "vfplug_rdma_hca_max_memory_regions", "gauge",
	  "Memory regions that the shared HCA can have.", .each = add_capacity,
	  .which = MAX_MEMORY_REGIONS },
	{ "vfplug_rdma_hca_registered_bytes", "gauge",
	  "The lengths of all processes' memory regions on the shared HCA.",
	  .each = add_registered_bytes },
};

static void read_hca(struct scrape *scrape, const struct device_view *device, struct rows *hcas)
{
	const struct sample_target *target =
		sampler_find_fresh(hw_counters_sampler(scrape->hw), TARGET_HCA, device->id);
	struct row *row = target ? scrape_new_row(scrape, hcas, device) : NULL;

	if (!row)
		return;
	row->hw.rdma_traffic = target->reading.rdma_traffic;
	row->hw.rdma_events = target->reading.rdma_events;
	row->hw.has_objects = target->reading.has_objects;
	row->hw.objects = target->reading.objects;
	exposition_label(&row->labels, "pool", device->pool->name);
	exposition_label(&row->labels, "device", device->id);
	exposition_label(&row->labels, "rdma_device", target->port.name);
	exposition_label_number(&row->labels, "port", target->port.port);
}

void collect_hardware(struct scrape *scrape)
{
	CLEANUP(scrape_rows_clear) struct rows hcas = { 0 };
	struct device_view device;

	for (size_t i = 0; view_device(scrape->core, i, &device); i++)
		if (device.is_hca)
			read_hca(scrape, &device, &hcas);
	SCRAPE_WRITE(scrape, attachment_metrics, &scrape->attachments);
	SCRAPE_WRITE(scrape, hca_metrics, &hcas);
}
