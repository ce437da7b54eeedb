/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "core/device.h"
#include "counters/hw_counters.h"
#include "metrics/collect.h"
#include "metrics/exposition.h"
#include "metrics/identity.h"
#include "core/workload.h"
#include "core/attachment.h"

#define COUNTER(name, help)                  \
	{                                    \
		name, "counter", help, false \
	}
#define GAUGE(name, help)                  \
	{                                  \
		name, "gauge", help, false \
	}

static const struct family vf_families[VF_COUNTER_COUNT] = {
	[VF_RX_BYTES] = COUNTER("vfplug_hw_receive_bytes_total",
				"Bytes received since the attach, as the PF counts them."),
	[VF_TX_BYTES] = COUNTER("vfplug_hw_transmit_bytes_total",
				"Bytes sent since the attach, as the PF counts them."),
	[VF_RX_PACKETS] = COUNTER("vfplug_hw_receive_packets_total",
				  "Packets received since the attach, as the PF counts them."),
	[VF_TX_PACKETS] = COUNTER("vfplug_hw_transmit_packets_total",
				  "Packets sent since the attach, as the PF counts them."),
	[VF_RX_DROPPED] = COUNTER("vfplug_hw_receive_dropped_total",
				  "Packets for the VF that the card has dropped since the attach."),
	[VF_TX_DROPPED] =
		COUNTER("vfplug_hw_transmit_dropped_total",
			"Packets from the VF that the card has dropped since the attach."),
};

struct rdma_families {
	struct family traffic[RDMA_TRAFFIC_COUNT];
	struct family events;
	struct family queue_pairs;
	struct family memory_regions;
};

#define RDMA_FAMILIES(prefix, since, whose)                                                        \
	{                                                                                          \
		.traffic[RDMA_RECEIVE_BYTES] = COUNTER(prefix "receive_bytes_total",               \
						       "Bytes that the RDMA port received" since), \
		.traffic[RDMA_TRANSMIT_BYTES] = COUNTER(prefix "transmit_bytes_total",             \
							"Bytes that the RDMA port sent" since),    \
		.traffic[RDMA_RECEIVE_PACKETS] =                                                   \
			COUNTER(prefix "receive_packets_total",                                    \
				"Packets that the RDMA port received" since),                      \
		.traffic[RDMA_TRANSMIT_PACKETS] = COUNTER(                                         \
			prefix "transmit_packets_total", "Packets that the RDMA port sent" since), \
		.events = COUNTER(prefix "events_total", "The RDMA port's other counters" since),  \
		.queue_pairs = GAUGE(prefix "queue_pairs", "Queue pairs of " whose),               \
		.memory_regions = GAUGE(prefix "memory_regions", "Memory regions of " whose),      \
	}

/* An attachment, with those of its readings that may be served. */
struct holder {
	const struct buffer *labels;
	const struct account *account;
	bool vf_is_fresh;
	bool port_is_fresh; /* its own port */
	bool has_objects;
	struct rdma_objects objects;
};

/* Objects are told apart by namespace, so two shares of one HCA would each show all of them. */
static bool is_first_share(const struct accounts *accounts, const struct attachment *attachment,
			   const struct probe *hca)
{
	const struct workload *workload = attachment->workload;

	for (size_t i = 0; workload && workload->attachments[i] != attachment; i++) {
		const struct account *other =
			accounts_of_lease(accounts, workload->attachments[i]->lease);

		if (other && other->rdma == hca)
			return false;
	}
	return true;
}

static bool describe(const struct accounts *accounts, const struct roster_entry *entry,
		     struct holder *ret)
{
	const struct account *account = accounts_of_lease(accounts, entry->attachment->lease);
	const struct probe *rdma;

	if (!account)
		return false;
	rdma = account->rdma;
	*ret = (struct holder){ .labels = &entry->labels,
				.account = account,
				.vf_is_fresh = accounts_is_fresh(accounts, account, account->pf) };
	if (!accounts_is_fresh(accounts, account, rdma))
		return true;
	ret->port_is_fresh = rdma->kind == PROBE_PORT;
	ret->has_objects =
		rdma->reading.has_objects &&
		(ret->port_is_fresh || is_first_share(accounts, entry->attachment, rdma));
	ret->objects = ret->port_is_fresh
			       ? rdma->reading.objects
			       : reading_objects_of(&rdma->reading, account->netns_inode);
	return true;
}

static void add_vfs(const struct holder *holders, size_t count, struct buffer *out)
{
	for (enum vf_counter counter = 0; counter < VF_COUNTER_COUNT; counter++) {
		struct family family = vf_families[counter];

		for (size_t i = 0; i < count; i++) {
			const struct account *account = holders[i].account;
			const struct tally_item *item = tally_find(
				&account->ledger.parts[LEDGER_VF], vf_counter_key(counter));

			if (holders[i].vf_is_fresh && item &&
			    (item->total || accounts_pf_counts(account->pf, counter)))
				family_add(out, &family, holders[i].labels, item->total);
		}
	}
}

static void add_ports(const struct holder *holders, size_t count, struct buffer *out)
{
	struct rdma_families families =
		RDMA_FAMILIES("vfplug_rdma_", ", since the attach.", "the workload's processes.");

	for (enum rdma_traffic traffic = 0; traffic < RDMA_TRAFFIC_COUNT; traffic++)
		for (size_t i = 0; i < count; i++) {
			const struct tally_item *item =
				tally_find(&holders[i].account->ledger.parts[LEDGER_RDMA_TRAFFIC],
					   rdma_traffic_name(traffic));

			if (holders[i].port_is_fresh && item)
				family_add(out, &families.traffic[traffic], holders[i].labels,
					   item->total);
		}
	for (size_t i = 0; i < count; i++) {
		const struct tally *events = &holders[i].account->ledger.parts[LEDGER_RDMA_EVENTS];

		for (size_t k = 0; holders[i].port_is_fresh && k < events->count; k++)
			if (events->items[k].current)
				family_add_with(out, &families.events, holders[i].labels, "counter",
						events->items[k].name, events->items[k].total);
	}
	for (size_t i = 0; i < count; i++)
		if (holders[i].has_objects)
			family_add(out, &families.queue_pairs, holders[i].labels,
				   holders[i].objects.queue_pairs);
	for (size_t i = 0; i < count; i++)
		if (holders[i].has_objects)
			family_add(out, &families.memory_regions, holders[i].labels,
				   holders[i].objects.memory_regions);
}

static void add_holders(const struct accounts *accounts, const struct roster *roster,
			struct buffer *out)
{
	struct family failing =
		GAUGE("vfplug_attachment_unreadable",
		      "1 for each interface whose driver fails or hangs when asked.");
	CLEANUP(pointer_free) struct holder *holders = calloc(roster->count + 1, sizeof(*holders));
	size_t count = 0;

	out->failed |= !holders;
	for (size_t i = 0; holders && i < roster->count; i++)
		count += describe(accounts, &roster->items[i], &holders[count]);
	add_vfs(holders, count, out);
	add_ports(holders, count, out);
	for (size_t i = 0; i < count; i++)
		if (accounts_is_failing(accounts, holders[i].account))
			family_add(out, &failing, holders[i].labels, 1);
}

struct hca {
	const struct reading *reading;
	struct buffer labels;
};

static void add_hca_families(const struct hca *hcas, size_t count, struct buffer *out)
{
	struct rdma_families families = RDMA_FAMILIES("vfplug_rdma_hca_", ", for all who share it.",
						      "all processes on the shared HCA.");

	for (enum rdma_traffic traffic = 0; traffic < RDMA_TRAFFIC_COUNT; traffic++)
		for (size_t i = 0; i < count; i++) {
			const struct counts *counts = &hcas[i].reading->rdma_traffic;

			for (size_t k = 0; k < counts->count; k++)
				if (text_equal(counts->items[k].name, rdma_traffic_name(traffic)))
					family_add(out, &families.traffic[traffic], &hcas[i].labels,
						   counts->items[k].value);
		}
	for (size_t i = 0; i < count; i++) {
		const struct counts *events = &hcas[i].reading->rdma_events;

		for (size_t k = 0; k < events->count; k++)
			family_add_with(out, &families.events, &hcas[i].labels, "counter",
					events->items[k].name, events->items[k].value);
	}
	for (size_t i = 0; i < count; i++)
		if (hcas[i].reading->has_objects)
			family_add(out, &families.queue_pairs, &hcas[i].labels,
				   hcas[i].reading->objects.queue_pairs);
	for (size_t i = 0; i < count; i++)
		if (hcas[i].reading->has_objects)
			family_add(out, &families.memory_regions, &hcas[i].labels,
				   hcas[i].reading->objects.memory_regions);
}

static void add_hcas(const struct core *core, const struct accounts *accounts, struct buffer *out)
{
	CLEANUP(pointer_free) struct hca *hcas = calloc(core->device_count + 1, sizeof(*hcas));
	size_t count = 0;

	out->failed |= !hcas;
	for (size_t i = 0; hcas && i < core->device_count; i++) {
		const struct device *device = core->devices[i];
		const struct probe *probe =
			device_is_hca(device)
				? accounts_fresh_probe(accounts, PROBE_HCA, device->id)
				: NULL;
		struct hca *hca = &hcas[count];

		if (!probe)
			continue;
		hca->reading = &probe->reading;
		exposition_label(&hca->labels, "pool", device->pool->name);
		exposition_label(&hca->labels, "device", device->id);
		exposition_label(&hca->labels, "rdma_device", probe->port.name);
		exposition_label_number(&hca->labels, "port", probe->port.port);
		count++;
	}
	add_hca_families(hcas, count, out);
	for (size_t i = 0; i < count; i++)
		buffer_clear(&hcas[i].labels);
}

void collect_hardware(const struct core *core, const struct accounts *accounts,
		      const struct roster *roster, struct buffer *out)
{
	add_holders(accounts, roster, out);
	add_hcas(core, accounts, out);
}
