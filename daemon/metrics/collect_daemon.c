/* SPDX-License-Identifier: Apache-2.0 */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/availability.h"
#include "core/view.h"
#include "core/workload.h"
#include "metrics/collect.h"
#include "metrics/exposition.h"
#include "core/attachment.h"

#include "vfplug.h"

#define BITS_PER_MBIT UINT64_C(1000000)

static void add_pools(const struct core *core, struct buffer *out)
{
	const char *const name = "vfplug_pool_devices";

	exposition_family(out, name, "gauge", "Devices of the pool in each state.");
	for (size_t i = 0; i < core->config->pool_count; i++) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };
		const char *pool = core->config->pools[i].name;
		size_t counts[DEVICE_STATE_COUNT];

		view_count_devices(core, pool, counts);
		exposition_label(&labels, "pool", pool);
		for (enum device_state state = 0; state < DEVICE_STATE_COUNT; state++)
			exposition_sample_with(out, name, &labels, "state",
					       device_state_name(state), counts[state]);
	}
}

static bool may_reserve(const struct policy *policy)
{
	for (size_t i = 0; i < policy->interface_count; i++)
		if (policy->interfaces[i].settings.vf.present[VF_MIN_TX_RATE] ||
		    policy->interfaces[i].request.allow_min_tx_rate)
			return true;
	return false;
}

static bool has_reservations(const struct core *core)
{
	for (size_t i = 0; i < core->config->policy_count; i++)
		if (may_reserve(&core->config->policies[i]))
			return true;
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->attachment && lease_rate(core->devices[i]->attachment->lease))
			return true;
	return false;
}

/* promtool objects to a name in bits, so a node that reserves nothing is spared it. */
static void add_reservations(const struct core *core, struct buffer *out)
{
	const char *const name = "vfplug_pool_reserved_bits_per_second";

	if (!has_reservations(core))
		return;
	exposition_family(out, name, "gauge", "The sum of minTxRate over the pool's leases.");
	for (size_t i = 0; i < core->config->pool_count; i++) {
		const char *pool = core->config->pools[i].name;
		const uint64_t mbps = view_reserved_mbps(core, pool);

		exposition_sample_with(out, name, NULL, "pool", pool, mbps * BITS_PER_MBIT);
	}
}

static void add_quarantine(const struct core *core, struct buffer *out)
{
	const char *const name = "vfplug_device_quarantined";

	exposition_family(out, name, "gauge",
			  "1 for each device that is withheld, with the reason.");
	for (size_t i = 0; i < core->device_count; i++) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };
		const struct device *device = core->devices[i];
		const char *reason;

		if (device_state(core, device, &reason) != DEVICE_QUARANTINED)
			continue;
		exposition_label(&labels, "device", device->id);
		exposition_label(&labels, "pool", device_pool_name(device));
		/* A kind, since the words would make a new series of every retry. */
		exposition_label(&labels, "reason",
				 device->lease_error ? "damaged_lease" : "not_restored");
		exposition_sample(out, name, &labels, 1);
	}
}

/* Two workloads can have one name, and a series that came twice would spoil the scrape. */
static void name_workloads(const struct core *core, enum workload_state state, struct family family,
			   struct buffer *out)
{
	CLEANUP(strv_clear) struct strv all = { 0 };
	struct error reason;

	for (size_t i = 0; i < core->workload_count; i++) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };
		const struct workload *workload = core->workloads[i];

		if (!workload_is_listed(workload) || workload_state(workload, &reason) != state)
			continue;
		exposition_label(&labels, "namespace", workload->owner.namespace);
		exposition_label(&labels, "pod", workload->owner.name);
		out->failed |= labels.failed || strv_add(&all, buffer_text(&labels)) < 0;
	}
	strv_sort(&all);
	for (size_t i = 0; i < all.count; i++) {
		const struct buffer labels = { .data = all.items[i],
					       .length = strlen(all.items[i]) };

		if (i == 0 || !text_equal(all.items[i - 1], all.items[i]))
			family_add(out, &family, &labels, 1);
	}
}

static void add_workloads(const struct core *core, struct buffer *out)
{
	static const struct family degraded = {
		.name = "vfplug_workload_degraded",
		.type = "gauge",
		.help = "1 for each workload that runs without all that it should have.",
	};
	static const struct family failed = {
		.name = "vfplug_workload_failed",
		.type = "gauge",
		.help = "1 for each workload whose attach has failed and is being tried again.",
	};
	const char *const name = "vfplug_workloads";
	size_t counts[WORKLOAD_STATE_COUNT] = { 0 };
	struct error reason;

	for (size_t i = 0; i < core->workload_count; i++)
		if (workload_is_listed(core->workloads[i]))
			counts[workload_state(core->workloads[i], &reason)]++;
	exposition_family(out, name, "gauge", "Workloads that a policy matches, in each state.");
	for (enum workload_state state = 0; state < WORKLOAD_STATE_COUNT; state++)
		exposition_sample_with(out, name, NULL, "state", workload_state_name(state),
				       counts[state]);
	if (counts[WORKLOAD_STATE_DEGRADED])
		name_workloads(core, WORKLOAD_STATE_DEGRADED, degraded, out);
	if (counts[WORKLOAD_STATE_FAILED])
		name_workloads(core, WORKLOAD_STATE_FAILED, failed, out);
}

static void add_durations(struct buffer *out, const char *name, const char *help,
			  const struct durations *durations)
{
	char bucket[64], bound[32];

	exposition_family(out, name, "histogram", help);
	TEXT_FORMAT(bucket, "%s_bucket", name);
	for (size_t i = 0; i < DURATION_BUCKETS; i++) {
		TEXT_FORMAT(bound, "%g", (double)duration_bounds_usec[i] / USEC_PER_SEC);
		exposition_sample_with(out, bucket, NULL, "le", bound, durations->buckets[i]);
	}
	exposition_sample_with(out, bucket, NULL, "le", "+Inf", durations->count);
	buffer_printf(out, "%s_sum %" PRIu64 ".%06" PRIu64 "\n%s_count %" PRIu64 "\n", name,
		      durations->sum_usec / USEC_PER_SEC, durations->sum_usec % USEC_PER_SEC, name,
		      durations->count);
}

static void add_statistics(const struct statistics *statistics, struct buffer *out)
{
	const char *const name = "vfplug_attach_failures_total";

	add_durations(out, "vfplug_attach_duration_seconds",
		      "From a workload's request until it is ready.", &statistics->attach);
	add_durations(out, "vfplug_release_duration_seconds",
		      "From the start of a device's release until it is free.",
		      &statistics->release);
	exposition_family(out, name, "counter", "Tries to attach a workload that have failed.");
	for (enum failure_kind kind = 0; kind < FAILURE_KIND_COUNT; kind++)
		exposition_sample_with(out, name, NULL, "reason", failure_kind_name(kind),
				       statistics->failures[kind]);
}

static void add_sources(const struct core *core, struct buffer *out)
{
	const char *const name = "vfplug_source_connected";

	exposition_family(out, name, "gauge", "Whether a source that is switched on has its peer.");
	struct source_view source;
	for (size_t i = 0; view_next_source(core, &i, &source);)
		exposition_sample_with(out, name, NULL, "source", source.name, source.connected);
}

void collect_daemon(const struct core *core, struct buffer *out)
{
	const char *const reload = "vfplug_config_last_reload_successful";
	const char *const dropped = "vfplug_log_lines_dropped_total";
	const char *const build = "vfplug_build_info";

	add_pools(core, out);
	add_reservations(core, out);
	add_quarantine(core, out);
	add_workloads(core, out);
	add_statistics(&core->statistics, out);
	add_sources(core, out);
	exposition_family(out, reload, "gauge", "Whether the last load of the config succeeded.");
	exposition_sample(out, reload, NULL, !core->reload_error);
	exposition_family(out, dropped, "counter", "Log lines that could not be written.");
	exposition_sample(out, dropped, NULL, log_dropped());
	exposition_family(out, build, "gauge", "1, with the version.");
	exposition_sample_with(out, build, NULL, "version", VFPLUG_VERSION, 1);
}
