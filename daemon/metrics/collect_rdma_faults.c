/* SPDX-License-Identifier: Apache-2.0 */
#include <inttypes.h>

#include "counters/rdma_faults.h"
#include "metrics/scrape.h"

#define NSEC_PER_SECOND 1000000000

/* A fault is served from zero, so that increase() sees the first. */
struct event_kind {
	const char *name;
	unsigned probe;
	bool is_fault;
};

#define OF_OBJECT RDMA_PROBE(OBJECT_EVENTS)
#define OF_DEVICE RDMA_PROBE(DEVICE_EVENTS)

/* In the order of the kernel's enum ib_event_type. */
static const struct event_kind async_events[] = {
	{ "CQ_ERR", OF_OBJECT, true },
	{ "QP_FATAL", OF_OBJECT, true },
	{ "QP_REQ_ERR", OF_OBJECT, true },
	{ "QP_ACCESS_ERR", OF_OBJECT, true },
	{ "COMM_EST", OF_OBJECT, false },
	{ "SQ_DRAINED", OF_OBJECT, false },
	{ "PATH_MIG", OF_OBJECT, false },
	{ "PATH_MIG_ERR", OF_OBJECT, true },
	{ "DEVICE_FATAL", OF_DEVICE, true },
	{ "PORT_ACTIVE", OF_DEVICE, false },
	{ "PORT_ERR", OF_DEVICE, true },
	{ "LID_CHANGE", OF_DEVICE, false },
	{ "PKEY_CHANGE", OF_DEVICE, false },
	{ "SM_CHANGE", OF_DEVICE, false },
	{ "SRQ_ERR", OF_OBJECT, true },
	{ "SRQ_LIMIT_REACHED", OF_OBJECT, false },
	{ "QP_LAST_WQE_REACHED", OF_OBJECT, false },
	{ "CLIENT_REREGISTER", OF_DEVICE, false },
	{ "GID_CHANGE", OF_DEVICE, false },
	{ "WQ_FATAL", OF_OBJECT, true },
};

/* By the kernel's enum rdma_cm_event_type. */
static const char *const connection_failures[RDMA_EVENTS_MAX] = {
	[RDMA_CM_ADDR_ERROR] = "ADDR_ERROR",
	[RDMA_CM_ROUTE_ERROR] = "ROUTE_ERROR",
	[6] = "CONNECT_ERROR",
	[7] = "UNREACHABLE",
	[8] = "REJECTED",
	[11] = "DEVICE_REMOVAL",
	[13] = "MULTICAST_ERROR",
};

static const char *const causes[RDMA_CAUSE_COUNT] = {
	[RDMA_CAUSE_MEMLOCK] = "memlock",     [RDMA_CAUSE_RDMA_MAX] = "rdma_max",
	[RDMA_CAUSE_NO_MEMORY] = "no_memory", [RDMA_CAUSE_BAD_ADDRESS] = "bad_address",
	[RDMA_CAUSE_INVALID] = "invalid",     [RDMA_CAUSE_UNSUPPORTED] = "unsupported",
	[RDMA_CAUSE_OTHER] = "other",
};

static void add_durations(struct scrape *scrape, const struct row *row)
{
	static const char *const bounds[RDMA_DURATION_CLASSES] = { "0.00001", "0.0001", "0.001",
								   "0.01",    "0.1",	"1",
								   "10",      "+Inf" };
	const struct rdma_counts *counts = &row->faults->counts;
	uint64_t count = 0;

	if (!(row->faults->probes & RDMA_PROBE(REGISTRATIONS)))
		return;
	for (size_t i = 0; i < RDMA_DURATION_CLASSES; i++) {
		count += counts->registrations[i];
		scrape_add_part(scrape, "_bucket", &row->labels, bounds[i], count);
	}
	buffer_printf(scrape->out, "%s_sum{%.*s} %" PRIu64 ".%09" PRIu64 "\n", scrape->metric->name,
		      (int)row->labels.length, row->labels.data,
		      (uint64_t)counts->registration_nsec / NSEC_PER_SECOND,
		      (uint64_t)counts->registration_nsec % NSEC_PER_SECOND);
	scrape_add_part(scrape, "_count", &row->labels, NULL, count);
}

static void add_failures(struct scrape *scrape, const struct row *row)
{
	const unsigned probes = row->faults->probes;

	for (enum rdma_cause i = 0; probes & RDMA_PROBE(REGISTRATIONS) && i < RDMA_CAUSE_COUNT; i++)
		if (i != RDMA_CAUSE_MEMLOCK || probes & RDMA_PROBE(MEMLOCK))
			scrape_add_with(scrape, &row->labels, "cause", causes[i],
					row->faults->counts.failures[i]);
}

static void add_refusals(struct scrape *scrape, const struct row *row)
{
	static const struct {
		const char *name;
		unsigned probe;
	} limits[RDMA_LIMIT_COUNT] = {
		[RDMA_LIMIT_MEMLOCK] = { "memlock", RDMA_PROBE(MEMLOCK) },
		[RDMA_LIMIT_HANDLES] = { "hca_handle", RDMA_PROBE(RDMA_MAX) },
		[RDMA_LIMIT_OBJECTS] = { "hca_object", RDMA_PROBE(RDMA_MAX) },
	};

	for (enum rdma_limit i = 0; i < RDMA_LIMIT_COUNT; i++)
		if (row->faults->probes & limits[i].probe)
			scrape_add_with(scrape, &row->labels, "limit", limits[i].name,
					row->faults->counts.refusals[i]);
}

static void add_async_events(struct scrape *scrape, const struct row *row)
{
	for (size_t i = 0; i < ARRAY_SIZE(async_events); i++) {
		const struct event_kind *kind = &async_events[i];
		const uint64_t count = row->faults->counts.async_events[i];

		if (count || (kind->is_fault && row->faults->probes & kind->probe))
			scrape_add_with(scrape, &row->labels, "event", kind->name, count);
	}
}

static void add_connection_failures(struct scrape *scrape, const struct row *row)
{
	for (size_t i = 0; row->faults->probes && i < RDMA_EVENTS_MAX; i++)
		if (connection_failures[i])
			scrape_add_with(scrape, &row->labels, "event", connection_failures[i],
					row->faults->counts.cm_events[i]);
}

static const struct metric attachment_metrics[] = {
	{ "vfplug_rdma_registration_duration_seconds", "histogram",
	  "How long the memory registrations took that succeeded.", .each = add_durations },
	{ "vfplug_rdma_registration_failures_total", "counter",
	  "Memory registrations that failed since the attach.", .each = add_failures },
	{ "vfplug_rdma_limit_refusals_total", "counter",
	  "Calls that the memlock limit or rdma.max refused since the attach.",
	  .each = add_refusals },
	{ "vfplug_rdma_async_events_total", "counter",
	  "Asynchronous events of the workload's queues and own device, since the attach.",
	  .each = add_async_events },
};

static const struct metric hca_metrics[] = {
	{ "vfplug_rdma_hca_async_events_total", "counter",
	  "Asynchronous events of the shared HCA itself, while it has shares.",
	  .each = add_async_events },
};

static const struct metric workload_metrics[] = {
	{ "vfplug_rdma_connection_failures_total", "counter",
	  "Failures that the connection manager told the workload of.",
	  .each = add_connection_failures },
};

/* NULL if the reading has nothing to serve. */
static struct buffer *add_row(struct scrape *scrape, struct rows *rows,
			      struct rdma_faults_reading reading)
{
	struct row *row =
		reading.probes ? scrape_new_row(scrape, rows, &(struct device_view){ 0 }) : NULL;

	if (!row)
		return NULL;
	row->faults = malloc(sizeof(reading));
	if (row->faults) {
		*row->faults = reading;
		return &row->labels;
	}
	rows->count--;
	scrape->out->failed = true;
	return NULL;
}

static void fault_rows_clear(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		free(rows->items[i].faults);
	scrape_rows_clear(rows);
}

static void write_attachments(struct scrape *scrape, const struct rdma_faults *faults)
{
	CLEANUP(fault_rows_clear) struct rows rows = { 0 };

	for (size_t i = 0; i < scrape->attachments.count; i++) {
		const struct row *row = &scrape->attachments.items[i];
		struct buffer *labels =
			add_row(scrape, &rows, rdma_faults_read(faults, &row->device));

		if (labels)
			buffer_add(labels, row->labels.data, row->labels.length);
	}
	SCRAPE_WRITE(scrape, attachment_metrics, &rows);
}

static void write_hcas(struct scrape *scrape, const struct rdma_faults *faults)
{
	CLEANUP(fault_rows_clear) struct rows rows = { 0 };
	struct device_view device;

	for (size_t i = 0; view_device(scrape->core, i, &device); i++) {
		struct buffer *labels =
			device.is_hca ? add_row(scrape, &rows, rdma_faults_read(faults, &device))
				      : NULL;

		if (!labels)
			continue;
		exposition_label(labels, "pool", device.pool->name);
		exposition_label(labels, "device", device.id);
		exposition_label(labels, "rdma_device", device.info->rdma.name);
		exposition_label_number(labels, "port", device.info->rdma.port);
	}
	SCRAPE_WRITE(scrape, hca_metrics, &rows);
}

/* An earlier pod with the last one's name would have the same series. */
static void drop_namesake(struct rows *rows)
{
	const struct buffer *last = &rows->items[rows->count - 1].labels;

	for (struct row *row = rows->items; &row->labels != last; row++)
		if (last->length && row->labels.length == last->length &&
		    memcmp(row->labels.data, last->data, last->length) == 0)
			row->faults->probes = 0;
}

static void write_workloads(struct scrape *scrape, const struct rdma_faults *faults)
{
	CLEANUP(fault_rows_clear) struct rows rows = { 0 };
	struct workload_view workload;

	for (size_t cursor = 0; view_next_workload(scrape->core, &cursor, &workload);) {
		struct buffer *labels =
			add_row(scrape, &rows,
				rdma_faults_read_connections(faults, workload.owner->netns_cookie));

		if (!labels)
			continue;
		exposition_label(labels, "namespace", workload.owner->namespace);
		exposition_label(labels, "pod", workload.owner->name);
		drop_namesake(&rows);
	}
	SCRAPE_WRITE(scrape, workload_metrics, &rows);
}

void collect_rdma_faults(struct scrape *scrape)
{
	const struct rdma_faults *faults = bpf_counters_rdma(scrape->bpf);

	if (!faults->attached)
		return;
	write_attachments(scrape, faults);
	write_hcas(scrape, faults);
	write_workloads(scrape, faults);
}
