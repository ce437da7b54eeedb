/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "metrics/scrape.h"

/* The names, labels and types are those of sriov-network-metrics-exporter. */

static void add_vf(struct scrape *scrape, const struct row *row)
{
	if (row->vf.present[scrape->metric->which])
		scrape_add(scrape, &row->labels, row->vf.value[scrape->metric->which]);
}

static void add_owner(struct scrape *scrape, const struct row *row)
{
	const struct config *config = view_config(scrape->core);
	const struct lease *lease = row->device.attachment.lease;
	const struct pool *pool = config_pool(config, lease->pool);
	CLEANUP(buffer_clear) struct buffer labels = { 0 }, resource = { 0 };

	/* Queries join on pciAddr, so it must be one workload's. */
	if (!lease->hardware.pci[0] || lease_is_share(lease))
		return;
	buffer_printf(&resource, "%s/%s", pool ? pool->resource_prefix : config->resource_prefix,
		      lease->pool);
	labels.failed = resource.failed;
	exposition_label(&labels, "pciAddr", lease->hardware.pci);
	exposition_label(&labels, "dev_type", buffer_text(&resource));
	exposition_label(&labels, "pod", lease->owner.name);
	exposition_label(&labels, "namespace", lease->owner.namespace);
	scrape_add(scrape, &labels, 1);
}

#define VF_HELP "A counter of the VF."

static const struct metric vf_metrics[] = {
	{ "sriov_vf_rx_bytes", "counter", VF_HELP, .each = add_vf, .which = VF_RX_BYTES },
	{ "sriov_vf_tx_bytes", "counter", VF_HELP, .each = add_vf, .which = VF_TX_BYTES },
	{ "sriov_vf_rx_packets", "counter", VF_HELP, .each = add_vf, .which = VF_RX_PACKETS },
	{ "sriov_vf_tx_packets", "counter", VF_HELP, .each = add_vf, .which = VF_TX_PACKETS },
	{ "sriov_vf_rx_dropped", "counter", VF_HELP, .each = add_vf, .which = VF_RX_DROPPED },
	{ "sriov_vf_tx_dropped", "counter", VF_HELP, .each = add_vf, .which = VF_TX_DROPPED },
};

static const struct metric attachment_metrics[] = {
	{ "sriov_kubepoddevice", "counter", "1 for each PCI device that a workload has.",
	  .each = add_owner },
};

/* Where the PF counts nothing, what the kernel has seen of a leased VF is the best there is. */
static struct vf_counters counted_by_kernel(struct scrape *scrape, const struct device_view *device)
{
	struct bpf_reading reading = { 0 };

	if (device->attachment.attached)
		reading = bpf_counters_read(scrape->bpf, device->attachment.lease);
	return (struct vf_counters){
		.present = { [VF_RX_BYTES] = reading.has_totals,
			     [VF_TX_BYTES] = reading.has_totals,
			     [VF_RX_PACKETS] = reading.has_totals,
			     [VF_TX_PACKETS] = reading.has_totals },
		.value = { [VF_RX_BYTES] = reading.totals.receive_bytes,
			   [VF_TX_BYTES] = reading.totals.transmit_bytes,
			   [VF_RX_PACKETS] = reading.totals.receive_packets,
			   [VF_TX_PACKETS] = reading.totals.transmit_packets },
	};
}

static struct vf_counters counted_by_pf(const struct sample_target *pf, uint32_t index)
{
	const struct vf_counters *read = vf_statistics_find(&pf->reading.vfs, index);
	struct vf_counters counters = { 0 };

	/* Prometheus would take the zeroes for a reset, and the next reading for new traffic. */
	if (!read || vf_counters_are_blank(read))
		return counters;
	memcpy(counters.present, pf->keeps, sizeof(counters.present));
	memcpy(counters.value, read->value, sizeof(counters.value));
	return counters;
}

static void read_vf(struct scrape *scrape, const struct device_view *device, struct rows *vfs)
{
	const struct hardware *hardware = &device->info->hardware;
	const struct sample_target *pf =
		sampler_find_fresh(hw_counters_sampler(scrape->hw), TARGET_PF, hardware->pf_pci);
	struct row *row = pf ? scrape_new_row(scrape, vfs, device) : NULL;

	if (!row)
		return;
	row->vf = pf->keeps[VF_RX_PACKETS] || pf->keeps[VF_TX_PACKETS]
			  ? counted_by_pf(pf, hardware->vf_index)
			  : counted_by_kernel(scrape, device);
	exposition_label(&row->labels, "pf", hardware->pf_name);
	exposition_label_number(&row->labels, "vf", hardware->vf_index);
	exposition_label(&row->labels, "pciAddr", hardware->pci);
	if (hardware->numa_node >= 0)
		exposition_label_number(&row->labels, "numa_node", (uint64_t)hardware->numa_node);
}

void collect_exporter(struct scrape *scrape)
{
	CLEANUP(scrape_rows_clear) struct rows vfs = { 0 };
	struct device_view device;

	if (!view_config(scrape->core)->metrics_exporter_names)
		return;
	for (size_t i = 0; view_device(scrape->core, i, &device); i++)
		if (device.present && device.info->hardware.is_vf && !device.is_share &&
		    device.pool_name)
			read_vf(scrape, &device, &vfs);
	SCRAPE_WRITE(scrape, vf_metrics, &vfs);
	SCRAPE_WRITE(scrape, attachment_metrics, &scrape->attachments);
}
