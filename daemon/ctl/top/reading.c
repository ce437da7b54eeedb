/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/top/reading.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

/* The daemon reads hardware at most once a second, so until then "unchanged" is not "idle". */
#define CACHED_USEC (1500 * USEC_PER_MSEC)

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:"

/* From after the opening quote. Returns what follows the closing one, or NULL. */
static char *unquote(char *at)
{
	char *to = at;

	for (; *at != '"'; at++) {
		const bool escaped = *at == '\\';

		at += escaped;
		if (!*at)
			return NULL;
		*to++ = escaped && *at == 'n' ? '\n' : *at;
	}
	*to = '\0';
	return at + 1;
}

/* From after the opening brace. Returns what follows the closing one, or NULL. */
static char *parse_labels(char *at, struct sample *sample)
{
	while (*at != '}') {
		char *equals = at + strspn(at, NAME_CHARACTERS);

		if (equals == at || !text_after(equals, "=\"") ||
		    sample->label_count == SAMPLE_LABELS_MAX)
			return NULL;
		*equals = '\0';
		sample->labels[sample->label_count++] = (struct label){ at, equals + 2 };
		at = unquote(equals + 2);
		if (!at || (*at != ',' && *at != '}'))
			return NULL;
		at += *at == ',';
	}
	return at + 1;
}

bool sample_parse(char *line, struct sample *ret)
{
	char *name_end = line + strspn(line, NAME_CHARACTERS);
	char *at;

	ret->label_count = 0;
	at = *name_end == '{' ? parse_labels(name_end + 1, ret) : name_end;
	if (name_end == line || !at || *at != ' ')
		return false;
	at += strspn(at, " ");
	at[strcspn(at, " ")] = '\0';
	*name_end = '\0';
	ret->name = line;
	ret->value = at;
	return *at;
}

const char *sample_label(const struct sample *sample, const char *key)
{
	for (size_t i = 0; i < sample->label_count; i++)
		if (text_equal(sample->labels[i].key, key))
			return sample->labels[i].value;
	return "";
}

static const struct family {
	const char *name;
	enum origin origin;
	enum quantity quantity;
	const char *reason;
} families[] = {
	{ "vfplug_attachment_info", ORIGIN_EBPF, QUANTITY_NONE, NULL },
	{ "vfplug_receive_bytes_total", ORIGIN_EBPF, QUANTITY_RECEIVE_BYTES, NULL },
	{ "vfplug_transmit_bytes_total", ORIGIN_EBPF, QUANTITY_TRANSMIT_BYTES, NULL },
	{ "vfplug_receive_packets_total", ORIGIN_EBPF, QUANTITY_RECEIVE_PACKETS, NULL },
	{ "vfplug_transmit_packets_total", ORIGIN_EBPF, QUANTITY_TRANSMIT_PACKETS, NULL },
	{ "vfplug_drops_total", ORIGIN_EBPF, QUANTITY_DROPS, NULL },
	{ "vfplug_hw_receive_bytes_total", ORIGIN_HARDWARE, QUANTITY_RECEIVE_BYTES, NULL },
	{ "vfplug_hw_transmit_bytes_total", ORIGIN_HARDWARE, QUANTITY_TRANSMIT_BYTES, NULL },
	{ "vfplug_hw_receive_packets_total", ORIGIN_HARDWARE, QUANTITY_RECEIVE_PACKETS, NULL },
	{ "vfplug_hw_transmit_packets_total", ORIGIN_HARDWARE, QUANTITY_TRANSMIT_PACKETS, NULL },
	{ "vfplug_hw_receive_dropped_total", ORIGIN_HARDWARE, QUANTITY_DROPS, "hw_receive" },
	{ "vfplug_hw_transmit_dropped_total", ORIGIN_HARDWARE, QUANTITY_DROPS, "hw_transmit" },
	{ "vfplug_rdma_receive_bytes_total", ORIGIN_RDMA, QUANTITY_RECEIVE_BYTES, NULL },
	{ "vfplug_rdma_transmit_bytes_total", ORIGIN_RDMA, QUANTITY_TRANSMIT_BYTES, NULL },
	{ "vfplug_rdma_receive_packets_total", ORIGIN_RDMA, QUANTITY_RECEIVE_PACKETS, NULL },
	{ "vfplug_rdma_transmit_packets_total", ORIGIN_RDMA, QUANTITY_TRANSMIT_PACKETS, NULL },
	{ "vfplug_rdma_registration_failures_total", ORIGIN_EBPF, QUANTITY_FAULTS, NULL },
	{ "vfplug_rdma_limit_refusals_total", ORIGIN_EBPF, QUANTITY_FAULTS, NULL },
	{ "vfplug_rdma_async_events_total", ORIGIN_EBPF, QUANTITY_FAULTS, NULL },
	{ "vfplug_rdma_connection_failures_total", ORIGIN_EBPF, QUANTITY_FAULTS, NULL },
	{ "vfplug_rdma_registered_bytes", ORIGIN_RDMA, QUANTITY_REGISTERED_BYTES, NULL },
	{ "vfplug_bond_active", ORIGIN_HARDWARE, QUANTITY_BOND_ACTIVE, NULL },
	{ "vfplug_bond_link_failures_total", ORIGIN_HARDWARE, QUANTITY_BOND_FAILURES, NULL },
};

static int compare_pods(const struct counter *a, const struct counter *b)
{
	return strcmp(a->namespace, b->namespace) ?: strcmp(a->pod, b->pod);
}

static int compare_interfaces(const void *first, const void *second)
{
	const struct counter *a = first, *b = second;

	return compare_pods(a, b) ?: strcmp(a->interface, b->interface) ?: strcmp(a->device, b->device);
}

static int compare_counters(const void *first, const void *second)
{
	const struct counter *a = first, *b = second;

	return compare_interfaces(a, b) ?: (int)a->origin - (int)b->origin ?: (int)a->quantity - (int)b->quantity ?: strcmp(a->reason, b->reason);
}

bool counter_same_pod(const struct counter *a, const struct counter *b)
{
	return compare_pods(a, b) == 0;
}

bool counter_same_interface(const struct counter *a, const struct counter *b)
{
	return compare_interfaces(a, b) == 0;
}

static const struct family *find_family(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (text_equal(name, families[i].name))
			return &families[i];
	return NULL;
}

/* NULL for an event that is no fault, and for a failure that is among the refusals too. */
static const char *fault_of(const struct sample *sample)
{
	const char *cause = sample_label(sample, "cause"), *event = sample_label(sample, "event");

	if (cause[0])
		return text_equal(cause, "memlock") || text_equal(cause, "rdma_max") ? NULL : cause;
	if (!event[0])
		return sample_label(sample, "limit");
	if (text_equal(sample->name, "vfplug_rdma_async_events_total") &&
	    !text_ends_with(event, "ERR") && !text_ends_with(event, "FATAL"))
		return NULL;
	return event;
}

static int add_line(struct reading *reading, char *line)
{
	struct sample sample;
	const struct family *family = sample_parse(line, &sample) ? find_family(sample.name) : NULL;
	struct counter counter;
	uint64_t value;

	if (!family || !sample_label(&sample, "pod")[0] ||
	    text_to_u64(sample.value, 10, UINT64_MAX, &value) < 0)
		return 0;
	counter = (struct counter){
		.namespace = sample_label(&sample, "namespace"),
		.pod = sample_label(&sample, "pod"),
		.interface = sample_label(&sample, "interface"),
		.device = sample_label(&sample, "device"),
		.origin = family->origin,
		.quantity = family->quantity,
		.reason = family->reason ? family->reason : sample_label(&sample, "reason"),
		.value = value,
		.since_usec = reading->taken_usec,
	};
	if (counter.quantity == QUANTITY_FAULTS)
		counter.reason = fault_of(&sample);
	/* Connections have no interface, and would make a row of their own for nothing. */
	if (!counter.reason ||
	    (counter.quantity == QUANTITY_FAULTS && !counter.interface[0] && !value))
		return 0;
	return ARRAY_APPEND(reading->counters, reading->count, counter);
}

int reading_parse(const char *text, uint64_t now_usec, struct reading *reading)
{
	reading->taken_usec = now_usec;
	if (text_replace(&reading->text, text) < 0)
		return -ENOMEM;
	/* A last line without its newline was cut, perhaps within its number. */
	for (char *line = reading->text, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		if (add_line(reading, line) < 0)
			return -ENOMEM;
	}
	ARRAY_SORT(reading->counters, reading->count, compare_counters);
	return 0;
}

static void set_rate(struct counter *counter, uint64_t value_before, uint64_t usec_before)
{
	if (counter->value < value_before || counter->since_usec <= usec_before)
		return;
	counter->has_rate = true;
	counter->rate = (double)(counter->value - value_before) * (double)USEC_PER_SEC /
			(double)(counter->since_usec - usec_before);
}

static bool is_kernel_drop(const struct counter *counter)
{
	return counter->origin == ORIGIN_EBPF && counter->quantity == QUANTITY_DROPS;
}

static bool has_interface(const struct reading *reading, const struct counter *counter)
{
	return ARRAY_SEARCH(counter, reading->counters, reading->count, compare_interfaces);
}

static bool lacks_drops(const struct reading *reading, const struct reading *before)
{
	for (size_t i = 0; i < reading->count; i++)
		if (is_kernel_drop(&reading->counters[i]))
			return false;
	for (size_t i = 0; i < before->count; i++)
		if (is_kernel_drop(&before->counters[i]) &&
		    has_interface(reading, &before->counters[i]))
			return true;
	return before->lacks_drops;
}

static void compare_counter(struct counter *counter, const struct reading *before)
{
	const struct counter *old = bsearch(counter, before->counters, before->count,
					    sizeof(*counter), compare_counters);

	if (!old) {
		/* A reason has no series before its first drop. */
		if (is_kernel_drop(counter) && !before->lacks_drops &&
		    has_interface(before, counter))
			set_rate(counter, 0, before->taken_usec);
	} else if (counter->origin != ORIGIN_EBPF && counter->value == old->value &&
		   counter->since_usec - old->since_usec < CACHED_USEC) {
		counter->since_usec = old->since_usec;
		counter->has_rate = old->has_rate;
		counter->rate = old->rate;
	} else {
		set_rate(counter, old->value, old->since_usec);
	}
}

void reading_compare(struct reading *reading, const struct reading *before)
{
	reading->lacks_drops = lacks_drops(reading, before);
	for (size_t i = 0; before->count > 0 && i < reading->count; i++)
		compare_counter(&reading->counters[i], before);
}

void reading_clear(struct reading *reading)
{
	free(reading->text);
	free(reading->counters);
	*reading = (struct reading){ 0 };
}
