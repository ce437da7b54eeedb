/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/top/report.h"

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/render.h"

#define NO_PODS "no pod has an interface"
/* What a screen keeps for the other columns, and for a name at the least. */
#define FIGURES_WIDTH 58
#define INTERFACE_WIDTH 8
#define RDMA_WIDTH 31
#define BOND_WIDTH 14
#define NAME_MIN_WIDTH 16

/* Two origins that see the same traffic still differ, since they are read at different times. */
#define BYPASS_FACTOR 2

static void rate_add(struct rate *sum, bool known, double value)
{
	sum->known |= known;
	sum->value += known ? value : 0;
}

static double bytes_of(const struct rate *traffic)
{
	return traffic[QUANTITY_RECEIVE_BYTES].value + traffic[QUANTITY_TRANSMIT_BYTES].value;
}

static double packets_of(const struct rate *traffic)
{
	return traffic[QUANTITY_RECEIVE_PACKETS].value + traffic[QUANTITY_TRANSMIT_PACKETS].value;
}

static bool is_known(const struct rate *traffic)
{
	for (size_t i = 0; i < TRAFFIC_COUNT; i++)
		if (traffic[i].known)
			return true;
	return false;
}

/* eBPF sees an RDMA pod's ARP, so "more than nothing" would hide the traffic that matters. */
static bool sees_more(const struct rate *traffic, const struct rate *other)
{
	if (!is_known(other))
		return true;
	if (traffic[QUANTITY_RECEIVE_BYTES].known || traffic[QUANTITY_TRANSMIT_BYTES].known)
		return bytes_of(traffic) > BYPASS_FACTOR * bytes_of(other);
	return packets_of(traffic) > BYPASS_FACTOR * packets_of(other);
}

/* The origins overlap, so one of them stands for the interface. Returns where the next begins. */
static const struct counter *add_interface(struct row *row, const struct counter *first,
					   const struct counter *end)
{
	struct rate seen[ORIGIN_COUNT][TRAFFIC_COUNT] = { 0 };
	enum origin best = ORIGIN_EBPF;
	const struct counter *at;

	for (at = first; at < end && counter_same_interface(at, first); at++)
		if (at->quantity < TRAFFIC_COUNT)
			rate_add(&seen[at->origin][at->quantity], at->has_rate, at->rate);
	for (enum origin origin = ORIGIN_HARDWARE; origin < ORIGIN_COUNT; origin++)
		if (sees_more(seen[origin], seen[best]))
			best = origin;
	for (size_t i = 0; i < TRAFFIC_COUNT; i++)
		rate_add(&row->traffic[i], seen[best][i].known, seen[best][i].value);
	if (is_known(seen[best]))
		row->origins |= 1U << best;
	return at;
}

static int compare_reasons(const void *first, const void *second)
{
	const struct counter *a = first, *b = second;

	return strcmp(a->reason, b->reason);
}

static int add_drops(struct row *row, const struct counter *end)
{
	CLEANUP(pointer_free)
	struct counter *drops = calloc((size_t)(end - row->first), sizeof(*drops));
	double sum = 0, highest = 0;
	size_t count = 0;

	if (!drops)
		return -ENOMEM;
	for (const struct counter *at = row->first; at < end; at++)
		if (at->quantity == QUANTITY_DROPS && at->has_rate)
			drops[count++] = *at;
	qsort(drops, count, sizeof(*drops), compare_reasons);
	for (size_t i = 0; i < count; i++) {
		if (i > 0 && !text_equal(drops[i].reason, drops[i - 1].reason))
			sum = 0;
		sum += drops[i].rate;
		rate_add(&row->drops, true, drops[i].rate);
		if (sum > highest) {
			highest = sum;
			row->top_reason = drops[i].reason;
		}
	}
	return 0;
}

static void add_totals(struct row *row)
{
	uint64_t most = 0;

	for (const struct counter *at = row->first; at < row->end; at++) {
		if (at->quantity == QUANTITY_REGISTERED_BYTES)
			rate_add(&row->registered_bytes, true, (double)at->value);
		if (at->quantity == QUANTITY_BOND_FAILURES)
			rate_add(&row->bond_failures, true, (double)at->value);
		if (at->quantity != QUANTITY_FAULTS)
			continue;
		rate_add(&row->faults, true, (double)at->value);
		if (at->value > most) {
			most = at->value;
			row->top_fault = at->reason;
		}
	}
}

static int descending(double a, double b)
{
	return (a < b) - (a > b);
}

/* Ties keep the order of the names, so that idle rows stand still. */
static int compare_rows(const void *first, const void *second)
{
	const struct row *a = first, *b = second;

	return descending(bytes_of(a->traffic), bytes_of(b->traffic)) ?: descending(packets_of(a->traffic), packets_of(b->traffic)) ?: descending(a->drops.value, b->drops.value) ?: (a->first > b->first) - (a->first < b->first);
}

int rows_of_reading(const struct reading *reading, struct rows *rows)
{
	const struct counter *at = reading->counters, *end;

	if (reading->count == 0)
		return 0;
	for (end = at + reading->count; at < end;) {
		struct row *row = ARRAY_ADD(rows->items, rows->count);

		if (!row)
			return -ENOMEM;
		row->first = at;
		do
			at = add_interface(row, at, end);
		while (!rows->per_interface && at < end && counter_same_pod(at, row->first));
		row->end = at;
		add_totals(row);
		if (add_drops(row, at) < 0)
			return -ENOMEM;
	}
	qsort(rows->items, rows->count, sizeof(*rows->items), compare_rows);
	return 0;
}

void rows_clear(struct rows *rows)
{
	pointer_free(&rows->items);
	rows->count = 0;
}

static const struct {
	const char *key;
	double factor;
} figures[TRAFFIC_COUNT] = {
	[QUANTITY_RECEIVE_BYTES] = { "receive_bits_per_second", 8 },
	[QUANTITY_TRANSMIT_BYTES] = { "transmit_bits_per_second", 8 },
	[QUANTITY_RECEIVE_PACKETS] = { "receive_packets_per_second", 1 },
	[QUANTITY_TRANSMIT_PACKETS] = { "transmit_packets_per_second", 1 },
};

static const char *const origin_names[ORIGIN_COUNT] = { "ebpf", "hw", "rdma" };

static const struct ctl_column columns[] = {
	{ "TIME", "time" },
	{ "POD", "pod" },
	{ "IF", "interface" },
	{ "RXb/s", "receive_bits_per_second" },
	{ "TXb/s", "transmit_bits_per_second" },
	{ "RXp/s", "receive_packets_per_second" },
	{ "TXp/s", "transmit_packets_per_second" },
	{ "FROM", "from" },
	{ "DROP/s", "drops_per_second" },
	{ "REASON", "top_drop_reason" },
	{ "REG B", "rdma_registered_bytes" },
	{ "FAULTS", "rdma_faults" },
	{ "FAULT", "top_rdma_fault" },
	{ "ACTIVE", "bond_active" },
	{ "FAILS", "bond_link_failures" },
};

struct stamp {
	char text[32];
};

static struct stamp stamp_of(time_t time)
{
	struct stamp stamp = { "-" };
	struct tm local;

	if (localtime_r(&time, &local))
		strftime(stamp.text, sizeof(stamp.text), "%H:%M:%S", &local);
	return stamp;
}

static void add_origins(struct json *object, const struct row *row)
{
	struct json *array = json_add_array(object, "from");

	for (enum origin i = 0; i < ORIGIN_COUNT; i++)
		if (row->origins & (1U << i))
			json_add_text(array, NULL, origin_names[i]);
}

static void add_active_legs(struct json *object, const struct row *row)
{
	struct json *legs = NULL;

	for (const struct counter *at = row->first; at < row->end; at++) {
		if (at->quantity != QUANTITY_BOND_ACTIVE)
			continue;
		if (!legs)
			legs = json_add_array(object, "bond_active");
		if (at->value)
			json_add_text(legs, NULL, at->interface);
	}
}

static void add_total(struct json *object, const char *key, const struct rate *total)
{
	if (total->known)
		json_add_u64(object, key,
			     total->value < 0x1p64 ? (uint64_t)total->value : UINT64_MAX);
}

/* What a table and the JSON have alike. */
static void add_faults_and_bonds(struct json *object, const struct row *row)
{
	add_total(object, "rdma_faults", &row->faults);
	json_add_text(object, "top_rdma_fault", row->top_fault);
	add_active_legs(object, row);
	add_total(object, "bond_link_failures", &row->bond_failures);
}

static void row_to_json(const struct row *row, bool per_interface, struct json *object)
{
	json_add_text(object, "namespace", row->first->namespace);
	json_add_text(object, "pod", row->first->pod);
	if (per_interface) {
		json_add_text(object, "interface", row->first->interface);
		json_add_text(object, "device", row->first->device);
	}
	for (size_t i = 0; i < TRAFFIC_COUNT; i++)
		if (row->traffic[i].known)
			json_add_double(object, figures[i].key,
					row->traffic[i].value * figures[i].factor);
	add_origins(object, row);
	if (row->drops.known)
		json_add_double(object, "drops_per_second", row->drops.value);
	json_add_text(object, "top_drop_reason", row->top_reason);
	add_total(object, "rdma_registered_bytes", &row->registered_bytes);
	add_faults_and_bonds(object, row);
}

void report_add_json(struct buffer *output, const struct report *report)
{
	CLEANUP(json_free) struct json *object = json_new_object();
	struct json *pods;

	json_add_i64(object, "time", report->time);
	json_add_text(object, "error", report->problem);
	if (!report->problem)
		json_add_double(object, "seconds", report->seconds);
	pods = json_add_array(object, "pods");
	for (size_t i = 0; i < report->rows.count; i++)
		row_to_json(&report->rows.items[i], report->rows.per_interface,
			    json_add_object(pods, NULL));
	ctl_render_json(output, object, false);
}

/* Three digits and a decimal prefix. Only nothing at all reads as 0. */
static void add_figure(struct json *cells, const char *key, const struct rate *rate, double factor)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
	double value = rate->value * factor;
	size_t scale = 0;
	char text[32];

	for (; value >= 999.5 && scale + 1 < ARRAY_SIZE(prefixes); scale++)
		value /= 1000;
	if (!rate->known)
		TEXT_COPY(text, "-");
	else if (value > 0 && value < 0.01)
		TEXT_COPY(text, "<0.01");
	else if (value > 0)
		TEXT_FORMAT(text, "%.*f%s", (value < 99.95) + (value < 9.995), value,
			    prefixes[scale]);
	else
		TEXT_COPY(text, "0");
	json_add_text(cells, key, text);
}

/* Takes out the middle: the pods of one set differ at the end. A width of 0 is any. */
static void add_name(struct json *cells, const struct counter *counter, size_t width)
{
	CLEANUP(buffer_clear) struct buffer name = { 0 };

	text_add_printable(&name, counter->namespace);
	buffer_add_text(&name, "/");
	text_add_printable(&name, counter->pod);
	if (name.failed) {
		json_add(cells, "pod", NULL);
		return;
	}
	if (width > 0 && name.length > width) {
		const size_t head = width / 2, tail = width - head - 1;

		name.data[head] = '~';
		memmove(name.data + head + 1, name.data + name.length - tail, tail + 1);
	}
	json_add_text(cells, "pod", name.data);
}

static void add_table(struct buffer *output, const struct report *report, const char *time,
		      size_t name_width)
{
	CLEANUP(json_free) struct json *table = json_new_array();

	for (size_t i = 0; i < report->rows.count; i++) {
		const struct row *row = &report->rows.items[i];
		struct json *cells = json_add_object(table, NULL);

		json_add_text(cells, "time", time);
		add_name(cells, row->first, name_width);
		if (report->rows.per_interface)
			json_add_text(cells, "interface", row->first->interface);
		for (size_t j = 0; j < TRAFFIC_COUNT; j++)
			add_figure(cells, figures[j].key, &row->traffic[j], figures[j].factor);
		if (row->origins)
			add_origins(cells, row);
		else
			json_add_text(cells, "from", "-");
		add_figure(cells, "drops_per_second", &row->drops, 1);
		json_add_text(cells, "top_drop_reason", row->top_reason ? row->top_reason : "-");
		if (row->registered_bytes.known)
			add_figure(cells, "rdma_registered_bytes", &row->registered_bytes, 1);
		add_faults_and_bonds(cells, row);
	}
	ctl_render_table(output, table, columns, ARRAY_SIZE(columns));
	output->failed |= !json_is_complete(table);
}

void report_add_lines(struct buffer *output, const struct report *report)
{
	const struct stamp stamp = stamp_of(report->time);

	if (report->rows.count > 0) {
		add_table(output, report, stamp.text, 0);
		return;
	}
	buffer_add_text(output, stamp.text);
	ctl_render_line(output, "  ", report->problem ? report->problem : NO_PODS, "");
}

static size_t width_of_figures(const struct rows *rows)
{
	bool rdma = false, bonds = false;

	for (size_t i = 0; i < rows->count; i++) {
		rdma |= rows->items[i].faults.known || rows->items[i].registered_bytes.known;
		bonds |= rows->items[i].bond_failures.known;
	}
	return FIGURES_WIDTH + (rows->per_interface ? INTERFACE_WIDTH : 0) +
	       (rdma ? RDMA_WIDTH : 0) + (bonds ? BOND_WIDTH : 0);
}

void report_add_screen(struct buffer *output, const struct report *report, size_t width)
{
	const size_t taken = width_of_figures(&report->rows);
	const size_t count = report->rows.count;

	buffer_printf(output, "vfplug  %s  ", stamp_of(report->time).text);
	if (count > 0)
		buffer_printf(output, "%zu %s%s, busiest first  ", count,
			      report->rows.per_interface ? "interface" : "pod",
			      count == 1 ? "" : "s");
	buffer_add_text(output, "(q quits)\n\n");
	if (count == 0)
		ctl_render_line(output, "", report->problem ? report->problem : NO_PODS, "");
	add_table(output, report, NULL,
		  width > taken + NAME_MIN_WIDTH ? width - taken : NAME_MIN_WIDTH);
}
