/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "core/device.h"
#include "counters/hw_counters.h"
#include "metrics/collect.h"
#include "metrics/exposition.h"
#include "metrics/identity.h"
#include "core/attachment.h"

/* The names, labels and types are those of sriov-network-metrics-exporter. */

static bool is_listed_vf(const struct device *device)
{
	return device->present && device->info.hardware.is_vf && !device->share_of[0] &&
	       device_pool_name(device);
}

static bool pf_counts_traffic(const struct probe *pf)
{
	return accounts_pf_counts(pf, VF_RX_PACKETS) || accounts_pf_counts(pf, VF_TX_PACKETS);
}

/* Where the PF counts nothing, what the kernel has seen of a leased VF is the best there is. */
static struct vf_counters counted_by_kernel(const struct attachment *attachment)
{
	struct traffic traffic;

	if (!attachment || collect_traffic_totals(attachment, &traffic) < 0)
		return (struct vf_counters){ 0 };
	return (struct vf_counters){
		.present = { [VF_RX_BYTES] = true,
			     [VF_TX_BYTES] = true,
			     [VF_RX_PACKETS] = true,
			     [VF_TX_PACKETS] = true },
		.value = { [VF_RX_BYTES] = traffic.receive_bytes,
			   [VF_TX_BYTES] = traffic.transmit_bytes,
			   [VF_RX_PACKETS] = traffic.receive_packets,
			   [VF_TX_PACKETS] = traffic.transmit_packets },
	};
}

static struct vf_counters counters_of(const struct accounts *accounts, const struct device *device)
{
	const struct hardware *hardware = &device->info.hardware;
	const struct probe *pf = accounts_fresh_probe(accounts, PROBE_PF, hardware->pf_pci);
	struct vf_counters counters = { 0 };
	const struct vf_counters *read;
	bool blank = true;

	if (!pf)
		return counters;
	if (!pf_counts_traffic(pf))
		return counted_by_kernel(device->attachment);
	read = vf_statistics_find(&pf->reading.vfs, hardware->vf_index);
	for (enum vf_counter i = 0; read && i < VF_COUNTER_COUNT; i++) {
		counters.present[i] = accounts_pf_counts(pf, i);
		counters.value[i] = read->value[i];
		blank = blank && !read->value[i];
	}
	/* The driver may have failed to read it. Prometheus would take the zeroes for a reset, and
	 * the next reading for new traffic. */
	return blank ? (struct vf_counters){ 0 } : counters;
}

static void add_vfs(const struct core *core, const struct accounts *accounts, struct buffer *out)
{
	struct buffer samples[VF_COUNTER_COUNT] = { 0 };
	char names[VF_COUNTER_COUNT][32];

	for (enum vf_counter k = 0; k < VF_COUNTER_COUNT; k++)
		TEXT_FORMAT(names[k], "sriov_vf_%s", vf_counter_key(k));
	for (size_t i = 0; i < core->device_count; i++) {
		const struct hardware *hardware = &core->devices[i]->info.hardware;
		CLEANUP(buffer_clear) struct buffer labels = { 0 };
		struct vf_counters counters;

		if (!is_listed_vf(core->devices[i]))
			continue;
		counters = counters_of(accounts, core->devices[i]);
		exposition_label(&labels, "pf", hardware->pf_name);
		exposition_label_number(&labels, "vf", hardware->vf_index);
		exposition_label(&labels, "pciAddr", hardware->pci);
		if (hardware->numa_node >= 0)
			exposition_label_number(&labels, "numa_node",
						(uint64_t)hardware->numa_node);
		for (enum vf_counter k = 0; k < VF_COUNTER_COUNT; k++)
			if (counters.present[k])
				exposition_sample(&samples[k], names[k], &labels,
						  counters.value[k]);
	}
	for (enum vf_counter k = 0; k < VF_COUNTER_COUNT; k++) {
		if (samples[k].length)
			exposition_family(out, names[k], "counter", "A counter of the VF.");
		buffer_add(out, samples[k].data, samples[k].length);
		out->failed |= samples[k].failed;
		buffer_clear(&samples[k]);
	}
}

static void add_owners(const struct core *core, const struct roster *roster, struct buffer *out)
{
	struct family family = { .name = "sriov_kubepoddevice",
				 .type = "counter",
				 .help = "1 for each PCI device that a workload has." };

	for (size_t i = 0; i < roster->count; i++) {
		const struct lease *lease = roster->items[i].attachment->lease;
		const struct pool *pool = config_pool(core->config, lease->pool);
		CLEANUP(buffer_clear) struct buffer labels = { 0 }, resource = { 0 };

		/* Queries join on pciAddr, so it must be one workload's. */
		if (!lease->hardware.pci[0] || lease_is_share(lease))
			continue;
		buffer_printf(&resource, "%s/%s",
			      pool ? pool->resource_prefix : core->config->resource_prefix,
			      lease->pool);
		out->failed |= resource.failed;
		exposition_label(&labels, "pciAddr", lease->hardware.pci);
		exposition_label(&labels, "dev_type", buffer_text(&resource));
		exposition_label(&labels, "pod", lease->owner.name);
		exposition_label(&labels, "namespace", lease->owner.namespace);
		family_add(out, &family, &labels, 1);
	}
}

void collect_exporter(const struct core *core, const struct accounts *accounts,
		      const struct roster *roster, struct buffer *out)
{
	add_vfs(core, accounts, out);
	add_owners(core, roster, out);
}
