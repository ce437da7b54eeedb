/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>
#include <net/if_arp.h>

#include "base/buffer.h"
#include "base/text.h"
#include "counters/bpf_counters.h"
#include "counters/drop_counters.h"
#include "counters_map.h"
#include "metrics/collect.h"
#include "metrics/exposition.h"
#include "metrics/identity.h"
#include "core/device.h"
#include "core/attachment.h"

/* What one attachment has to show. It is read once, and written family by family. */
struct row {
	const struct attachment *attachment;
	struct buffer labels;
	bool has_totals;
	bool has_casts;
	bool has_sizes;
	struct traffic totals;
	struct counters_details details;
};

struct rows {
	struct row *items;
	size_t count;
};

#define TOTAL(field) offsetof(struct row, has_totals), offsetof(struct row, totals.field)
#define CAST(field) offsetof(struct row, has_casts), offsetof(struct row, details.field)

static const struct counter {
	const char *name;
	const char *help;
	size_t present; /* the offsets, in a row, of a bool and of the value */
	size_t value;
} counters[] = {
	{ "vfplug_receive_bytes_total", "Bytes received since the attach, with Ethernet headers.",
	  TOTAL(receive_bytes) },
	{ "vfplug_receive_packets_total", "Packets received since the attach.",
	  TOTAL(receive_packets) },
	{ "vfplug_transmit_bytes_total", "Bytes sent since the attach, with Ethernet headers.",
	  TOTAL(transmit_bytes) },
	{ "vfplug_transmit_packets_total", "Packets sent since the attach.",
	  TOTAL(transmit_packets) },
	{ "vfplug_receive_multicast_packets_total", "Packets received for a multicast address.",
	  CAST(receive.multicast) },
	{ "vfplug_receive_broadcast_packets_total", "Packets received for the broadcast address.",
	  CAST(receive.broadcast) },
	{ "vfplug_transmit_multicast_packets_total", "Packets sent to a multicast address.",
	  CAST(transmit.multicast) },
	{ "vfplug_transmit_broadcast_packets_total", "Packets sent to the broadcast address.",
	  CAST(transmit.broadcast) },
};

#define HISTOGRAM(name) name, name "_bucket", name "_sum", name "_count"

static const struct histogram {
	const char *name, *bucket, *sum, *count;
	const char *help;
	bool transmit;
} histograms[] = {
	{ HISTOGRAM("vfplug_receive_packet_size_bytes"), "Sizes of the packets received.", false },
	{ HISTOGRAM("vfplug_transmit_packet_size_bytes"), "Sizes of the packets sent.", true },
};

int collect_traffic_totals(const struct attachment *attachment, struct traffic *ret)
{
	const struct traffic *from = &attachment->lease->counted_from;
	struct traffic now;
	int r;

	if (attachment_status(attachment) != DEVICE_ATTACHED || !attachment->meter)
		return -ENOENT;
	r = counters_read(&attachment->meter->counters, &now);
	if (r < 0)
		return r;
	/* Someone has replaced the pinned counters, so the start is lost. */
	if (now.receive_bytes < from->receive_bytes || now.transmit_bytes < from->transmit_bytes ||
	    now.receive_packets < from->receive_packets ||
	    now.transmit_packets < from->transmit_packets)
		return -ESTALE;
	*ret = (struct traffic){
		.receive_bytes = now.receive_bytes - from->receive_bytes,
		.receive_packets = now.receive_packets - from->receive_packets,
		.transmit_bytes = now.transmit_bytes - from->transmit_bytes,
		.transmit_packets = now.transmit_packets - from->transmit_packets,
	};
	return 0;
}

static void read_row(const struct attachment *attachment, struct row *row)
{
	const struct meter *meter = attachment->meter;

	row->attachment = attachment;
	identity_labels(attachment, &row->labels);
	row->has_totals = collect_traffic_totals(attachment, &row->totals) == 0;
	if (!row->has_totals || counters_read_details(&meter->counters, &row->details) < 0)
		return;
	/* The programs go by an Ethernet address. */
	row->has_casts = attachment->lease->hardware.link_type == ARPHRD_ETHER;
	row->has_sizes = meter->packet_sizes && attachment->core->config->metrics_packet_sizes;
}

static void rows_clear(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		buffer_clear(&rows->items[i].labels);
	free(rows->items);
}

static bool is_shown(const struct attachment *attachment)
{
	return attachment && attachment_status(attachment) == DEVICE_ATTACHED &&
	       lease_has_link(attachment->lease);
}

static int read_rows(const struct core *core, struct rows *rows)
{
	size_t count = 0;

	for (size_t i = 0; i < core->device_count; i++)
		count += is_shown(core->devices[i]->attachment);
	rows->items = calloc(count + 1, sizeof(*rows->items));
	if (!rows->items)
		return -ENOMEM;
	for (size_t i = 0; i < core->device_count; i++)
		if (is_shown(core->devices[i]->attachment))
			read_row(core->devices[i]->attachment, &rows->items[rows->count++]);
	return 0;
}

static void write_counter(const struct counter *counter, const struct rows *rows,
			  struct buffer *out)
{
	size_t written = 0;

	for (size_t i = 0; i < rows->count; i++) {
		const char *row = (const char *)&rows->items[i];
		uint64_t value;

		if (!row[counter->present])
			continue;
		if (written++ == 0)
			exposition_family(out, counter->name, "counter", counter->help);
		memcpy(&value, row + counter->value, sizeof(value));
		exposition_sample(out, counter->name, &rows->items[i].labels, value);
	}
}

static void write_histogram(const struct histogram *histogram, const struct rows *rows,
			    struct buffer *out)
{
	static const unsigned limits[COUNTERS_SIZE_CLASSES - 1] = COUNTERS_SIZE_LIMITS;
	char bounds[COUNTERS_SIZE_CLASSES][12] = { [COUNTERS_SIZE_CLASSES - 1] = "+Inf" };
	size_t written = 0;

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		TEXT_FORMAT(bounds[i], "%u", limits[i]);
	for (size_t i = 0; i < rows->count; i++) {
		const struct row *row = &rows->items[i];
		const struct counters_detail *detail =
			histogram->transmit ? &row->details.transmit : &row->details.receive;
		uint64_t count = 0;

		if (!row->has_sizes)
			continue;
		if (written++ == 0)
			exposition_family(out, histogram->name, "histogram", histogram->help);
		for (size_t size = 0; size < COUNTERS_SIZE_CLASSES; size++) {
			count += detail->sizes[size];
			exposition_sample_with(out, histogram->bucket, &row->labels, "le",
					       bounds[size], count);
		}
		exposition_sample(out, histogram->sum, &row->labels, detail->sized_bytes);
		exposition_sample(out, histogram->count, &row->labels, count);
	}
}

static void write_drops(const struct counting *counting, const struct rows *rows,
			struct buffer *out)
{
	static const char name[] = "vfplug_drops_total";
	CLEANUP(drop_counts_clear) struct drop_counts counts = { 0 };
	size_t written = 0;

	if (!counting || !counting->drops || rows->count == 0 ||
	    drops_read(counting->drops, &counts) < 0)
		return;
	for (size_t i = 0; i < rows->count; i++) {
		const struct row *row = &rows->items[i];
		const uint64_t account = counting_drops_account(row->attachment->lease);

		for (size_t at = drop_counts_find(&counts, account);
		     at < counts.count && counts.items[at].account == account; at++) {
			const struct drop_count *drop = &counts.items[at];

			if (written++ == 0)
				exposition_family(
					out, name, "counter",
					"Packets that the kernel dropped since the attach.");
			exposition_sample_with(out, name, &row->labels, "reason",
					       reasons_name(&counting->reasons, drop->reason).text,
					       drop->count);
		}
	}
}

void collect_traffic(const struct core *core, struct buffer *out)
{
	CLEANUP(rows_clear) struct rows rows = { 0 };

	if (read_rows(core, &rows) < 0) {
		out->failed = true;
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		write_counter(&counters[i], &rows, out);
	for (size_t i = 0; i < ARRAY_SIZE(histograms); i++)
		write_histogram(&histograms[i], &rows, out);
	write_drops(core->counting, &rows, out);
}
