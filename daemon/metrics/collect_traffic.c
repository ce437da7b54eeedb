/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "counters/drop_counters.h"
#include "metrics/scrape.h"

/* A metric's `which` is the offset of what it shows. */
#define AT(field) offsetof(struct bpf_reading, field)

static const void *field_of(const struct scrape *scrape, const struct row *row)
{
	return (const char *)&row->bpf + scrape->metric->which;
}

static void add_total(struct scrape *scrape, const struct row *row)
{
	if (row->bpf.has_totals)
		scrape_add(scrape, &row->labels, *(const uint64_t *)field_of(scrape, row));
}

static void add_cast(struct scrape *scrape, const struct row *row)
{
	if (row->bpf.has_casts)
		scrape_add(scrape, &row->labels, *(const __u64 *)field_of(scrape, row));
}

static void add_sizes(struct scrape *scrape)
{
	static const unsigned limits[COUNTERS_SIZE_CLASSES - 1] = COUNTERS_SIZE_LIMITS;
	char bounds[COUNTERS_SIZE_CLASSES][12] = { [COUNTERS_SIZE_CLASSES - 1] = "+Inf" };

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		TEXT_FORMAT(bounds[i], "%u", limits[i]);
	for (size_t i = 0; i < scrape->attachments.count; i++) {
		const struct row *row = &scrape->attachments.items[i];
		const struct counters_detail *detail = field_of(scrape, row);
		uint64_t count = 0;

		if (!row->bpf.has_sizes)
			continue;
		for (size_t size = 0; size < COUNTERS_SIZE_CLASSES; size++) {
			count += detail->sizes[size];
			scrape_add_part(scrape, "_bucket", &row->labels, bounds[size], count);
		}
		scrape_add_part(scrape, "_sum", &row->labels, NULL, detail->sized_bytes);
		scrape_add_part(scrape, "_count", &row->labels, NULL, count);
	}
}

static void add_drops(struct scrape *scrape)
{
	const struct drop_counters *drops = bpf_counters_drops(scrape->bpf);
	CLEANUP(drop_counts_clear) struct drop_counts counts = { 0 };

	if (!drops->program || scrape->attachments.count == 0 ||
	    drops_read(drops->program, &counts) < 0)
		return;
	for (size_t i = 0; i < scrape->attachments.count; i++) {
		const struct row *row = &scrape->attachments.items[i];
		const uint64_t account = drop_counters_account(row->device.attachment.lease);

		for (size_t at = drop_counts_find(&counts, account);
		     at < counts.count && counts.items[at].account == account; at++)
			scrape_add_with(scrape, &row->labels, "reason",
					reasons_name(&drops->reasons, counts.items[at].reason).text,
					counts.items[at].count);
	}
}

static const struct metric metrics[] = {
	{ "vfplug_receive_bytes_total", "counter",
	  "Bytes received since the attach, with Ethernet headers.", .each = add_total,
	  .which = AT(totals.receive_bytes) },
	{ "vfplug_receive_packets_total", "counter", "Packets received since the attach.",
	  .each = add_total, .which = AT(totals.receive_packets) },
	{ "vfplug_transmit_bytes_total", "counter",
	  "Bytes sent since the attach, with Ethernet headers.", .each = add_total,
	  .which = AT(totals.transmit_bytes) },
	{ "vfplug_transmit_packets_total", "counter", "Packets sent since the attach.",
	  .each = add_total, .which = AT(totals.transmit_packets) },
	{ "vfplug_receive_multicast_packets_total", "counter",
	  "Packets received for a multicast address.", .each = add_cast,
	  .which = AT(details.receive.multicast) },
	{ "vfplug_receive_broadcast_packets_total", "counter",
	  "Packets received for the broadcast address.", .each = add_cast,
	  .which = AT(details.receive.broadcast) },
	{ "vfplug_transmit_multicast_packets_total", "counter",
	  "Packets sent to a multicast address.", .each = add_cast,
	  .which = AT(details.transmit.multicast) },
	{ "vfplug_transmit_broadcast_packets_total", "counter",
	  "Packets sent to the broadcast address.", .each = add_cast,
	  .which = AT(details.transmit.broadcast) },
	{ "vfplug_receive_packet_size_bytes", "histogram", "Sizes of the packets received.",
	  .once = add_sizes, .which = AT(details.receive) },
	{ "vfplug_transmit_packet_size_bytes", "histogram", "Sizes of the packets sent.",
	  .once = add_sizes, .which = AT(details.transmit) },
	{ "vfplug_drops_total", "counter", "Packets that the kernel dropped since the attach.",
	  .once = add_drops },
};

void collect_traffic(struct scrape *scrape)
{
	SCRAPE_WRITE(scrape, metrics, &scrape->attachments);
}
