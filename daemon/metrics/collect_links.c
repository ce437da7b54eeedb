/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "metrics/scrape.h"

#define BYTES_PER_MBIT UINT64_C(125000)

static void add_info(struct scrape *scrape, const struct row *row)
{
	const struct lease *lease = row->device.attachment.lease;
	const struct hwaddr *mac = lease->pod_mac.length ? &lease->pod_mac : &lease->settings.mac;
	CLEANUP(buffer_clear) struct buffer labels = { 0 };

	buffer_add(&labels, row->labels.data, row->labels.length);
	labels.failed |= row->labels.failed;
	exposition_label(&labels, "policy", lease->policy);
	exposition_label(&labels, "kind", lease_kinds[lease->kind].name);
	exposition_label(&labels, "mac", hwaddr_text(mac).text);
	if (lease->settings.vf.present[VF_VLAN])
		exposition_label_number(&labels, "vlan", lease->settings.vf.value[VF_VLAN]);
	exposition_label(&labels, "driver", lease->hardware.driver);
	exposition_label(&labels, "rdma_device", lease->rdma.device.name);
	scrape_add(scrape, &labels, 1);
}

static void add_carrier(struct scrape *scrape, const struct row *row)
{
	if (row->device.attachment.carrier_known)
		scrape_add(scrape, &row->labels, row->device.attachment.has_carrier);
}

static void add_drifted(struct scrape *scrape, const struct row *row)
{
	if (row->device.attachment.drifted)
		scrape_add(scrape, &row->labels, 1);
}

static void add_modified(struct scrape *scrape, const struct row *row)
{
	if (row->device.attachment.modified)
		scrape_add(scrape, &row->labels, 1);
}

static void add_drift_repairs(struct scrape *scrape)
{
	for (unsigned i = 0; i < DRIFT_SETTING_COUNT; i++)
		scrape_add_with(scrape, NULL, "setting", drift_setting_name(i),
				view_statistics(scrape->core)->drift_repairs[i]);
}

static void add_limit(struct scrape *scrape, const struct row *row)
{
	const struct vf_settings *vf = &row->device.attachment.lease->settings.vf;

	if (vf->present[VF_MAX_TX_RATE] && vf->value[VF_MAX_TX_RATE])
		scrape_add(scrape, &row->labels, vf->value[VF_MAX_TX_RATE] * BYTES_PER_MBIT);
}

/* A VF's info tells of its PF's link. That of one that has gone is as it was last seen. */
static bool tells_of_pf(const struct device_view *device)
{
	return device->present && device->info->hardware.is_vf && device->info->pf_ifindex &&
	       device->pool_name;
}

static void add_pf_down(struct scrape *scrape, const struct row *row)
{
	if (tells_of_pf(&row->device) && row->device.info->no_carrier)
		scrape_add(scrape, &row->labels, 1);
}

static void add_pf_up(struct scrape *scrape, const struct row *row)
{
	scrape_add(scrape, &row->labels, !row->device.info->no_carrier);
}

static void add_pf_speed(struct scrape *scrape, const struct row *row)
{
	if (row->device.info->speed_mbps && !row->device.info->no_carrier)
		scrape_add(scrape, &row->labels, row->device.info->speed_mbps * BYTES_PER_MBIT);
}

static const struct metric attachment_metrics[] = {
	{ "vfplug_attachment_info", "gauge",
	  "1 for each attached interface, with what it was given.", .each = add_info },
	{ "vfplug_attachment_carrier", "gauge", "Whether the interface has carrier.",
	  .each = add_carrier },
	{ "vfplug_attachment_drifted", "gauge",
	  "1 for each interface whose settings on the PF are wrong and not put back.",
	  .each = add_drifted },
	{ "vfplug_attachment_modified", "gauge",
	  "1 for each interface that its workload has changed.", .each = add_modified },
	{ "vfplug_drift_repairs_total", "counter",
	  "Settings of leased VFs that were changed on the PF and put back.",
	  .once = add_drift_repairs },
	{ "vfplug_transmit_limit_bytes_per_second", "gauge", "The interface's maxTxRate.",
	  .each = add_limit },
	{ "vfplug_attachment_pf_down", "gauge",
	  "1 for each interface whose PF is down or has no carrier.", .each = add_pf_down },
};

static const struct metric pf_metrics[] = {
	{ "vfplug_pf_link_up", "gauge", "Whether the PF is up and has carrier.",
	  .each = add_pf_up },
	{ "vfplug_pf_speed_bytes_per_second", "gauge", "The speed of the PF's link.",
	  .each = add_pf_speed },
};

/* Its first VF stands for a PF. */
static void read_pf(struct scrape *scrape, const struct device_view *vf, struct rows *pfs)
{
	const struct hardware *hardware = &vf->info->hardware;
	struct row *row;

	for (size_t i = 0; i < pfs->count; i++)
		if (text_equal(pfs->items[i].device.info->hardware.pf_pci, hardware->pf_pci))
			return;
	row = scrape_new_row(scrape, pfs, vf);
	if (!row)
		return;
	exposition_label(&row->labels, "pf", hardware->pf_name);
	exposition_label(&row->labels, "device", hardware->pf_pci);
}

void collect_links(struct scrape *scrape)
{
	CLEANUP(scrape_rows_clear) struct rows pfs = { 0 };
	struct device_view device;

	for (size_t i = 0; view_device(scrape->core, i, &device); i++)
		if (tells_of_pf(&device))
			read_pf(scrape, &device, &pfs);
	SCRAPE_WRITE(scrape, attachment_metrics, &scrape->attachments);
	SCRAPE_WRITE(scrape, pf_metrics, &pfs);
}
