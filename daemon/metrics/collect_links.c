/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "core/device.h"
#include "metrics/collect.h"
#include "metrics/exposition.h"
#include "metrics/identity.h"
#include "core/attachment.h"

#define BYTES_PER_MBIT UINT64_C(125000)

static void add_info(const struct roster *roster, struct buffer *out)
{
	struct family info = { .name = "vfplug_attachment_info",
			       .type = "gauge",
			       .help = "1 for each attached interface, with what it was given." };
	CLEANUP(buffer_clear) struct buffer labels = { 0 };

	for (size_t i = 0; i < roster->count; i++) {
		const struct roster_entry *entry = &roster->items[i];
		const struct lease *lease = entry->attachment->lease;
		const struct hwaddr *mac =
			lease->pod_mac.length ? &lease->pod_mac : &lease->settings.mac;

		labels.length = 0;
		buffer_add(&labels, entry->labels.data, entry->labels.length);
		out->failed |= entry->labels.failed;
		exposition_label(&labels, "policy", lease->policy);
		exposition_label(&labels, "kind", lease_kinds[lease->kind].name);
		exposition_label(&labels, "mac", hwaddr_text(mac).text);
		if (lease->settings.vf.present[VF_VLAN])
			exposition_label_number(&labels, "vlan", lease->settings.vf.value[VF_VLAN]);
		exposition_label(&labels, "driver", lease->hardware.driver);
		exposition_label(&labels, "rdma_device", lease->rdma.device.name);
		family_add(out, &info, &labels, 1);
	}
}

static void add_carriers(const struct roster *roster, struct buffer *out)
{
	struct family carrier = { .name = "vfplug_attachment_carrier",
				  .type = "gauge",
				  .help = "Whether the interface has carrier." };

	for (size_t i = 0; i < roster->count; i++) {
		const enum carrier_state state = roster->items[i].attachment->carrier.state;

		if (state != CARRIER_UNKNOWN)
			family_add(out, &carrier, &roster->items[i].labels, state == CARRIER_ON);
	}
}

static void add_limits(const struct roster *roster, struct buffer *out)
{
	struct family limit = { .name = "vfplug_transmit_limit_bytes_per_second",
				.type = "gauge",
				.help = "The interface's maxTxRate." };

	for (size_t i = 0; i < roster->count; i++) {
		const struct vf_settings *vf = &roster->items[i].attachment->lease->settings.vf;

		if (vf->present[VF_MAX_TX_RATE] && vf->value[VF_MAX_TX_RATE])
			family_add(out, &limit, &roster->items[i].labels,
				   vf->value[VF_MAX_TX_RATE] * BYTES_PER_MBIT);
	}
}

/* A VF's facts tell of its PF's link. Those of one that has gone are as it was last seen. */
static bool tells_of_pf(const struct device *device)
{
	return device->present && device->info.hardware.is_vf && device->info.pf_ifindex &&
	       device_pool_name(device);
}

static void add_pfs(const struct core *core, struct buffer *out)
{
	struct family up = { .name = "vfplug_pf_link_up",
			     .type = "gauge",
			     .help = "Whether the PF is up and has carrier." };
	struct family speed = { .name = "vfplug_pf_speed_bytes_per_second",
				.type = "gauge",
				.help = "The speed of the PF's link." };
	CLEANUP(buffer_clear) struct buffer speeds = { 0 };
	CLEANUP(strv_clear) struct strv done = { 0 };

	for (size_t i = 0; i < core->device_count; i++) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };
		const struct device_info *info = &core->devices[i]->info;

		if (!tells_of_pf(core->devices[i]) || strv_contains(&done, info->hardware.pf_pci))
			continue;
		out->failed |= strv_add(&done, info->hardware.pf_pci) < 0;
		exposition_label(&labels, "pf", info->hardware.pf_name);
		exposition_label(&labels, "device", info->hardware.pf_pci);
		family_add(out, &up, &labels, !info->no_carrier);
		if (info->speed_mbps && !info->no_carrier)
			family_add(&speeds, &speed, &labels, info->speed_mbps * BYTES_PER_MBIT);
	}
	buffer_add(out, speeds.data, speeds.length);
	out->failed |= speeds.failed;
}

static void add_pf_outages(const struct roster *roster, struct buffer *out)
{
	struct family down = { .name = "vfplug_attachment_pf_down",
			       .type = "gauge",
			       .help = "1 for each interface whose PF is down or has no carrier." };

	for (size_t i = 0; i < roster->count; i++) {
		const struct device *device = roster->items[i].attachment->device;

		if (tells_of_pf(device) && device->info.no_carrier)
			family_add(out, &down, &roster->items[i].labels, 1);
	}
}

void collect_links(const struct core *core, const struct roster *roster, struct buffer *out)
{
	add_info(roster, out);
	add_carriers(roster, out);
	add_limits(roster, out);
	add_pfs(core, out);
	add_pf_outages(roster, out);
}
