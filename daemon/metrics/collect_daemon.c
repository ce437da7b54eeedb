/* SPDX-License-Identifier: Apache-2.0 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "config/comparison.h"
#include "metrics/scrape.h"

#include "vfplug.h"

#define BITS_PER_MBIT UINT64_C(1000000)

static void add_pools(struct scrape *scrape)
{
	const struct config *config = view_config(scrape->core);

	scrape_describe(scrape);
	for (size_t i = 0; i < config->pool_count; i++) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };
		size_t counts[DEVICE_STATE_COUNT];

		view_count_devices(scrape->core, config->pools[i].name, counts);
		exposition_label(&labels, "pool", config->pools[i].name);
		for (enum device_state state = 0; state < DEVICE_STATE_COUNT; state++)
			scrape_add_with(scrape, &labels, "state", device_state_name(state),
					counts[state]);
	}
}

static void add_pools_unused_slots(struct scrape *scrape)
{
	CLEANUP(unused_slots_clear) struct unused_slots unused = { 0 };
	const struct config *config = view_config(scrape->core);

	scrape->out->failed |= unused_slots_list(scrape->core, &unused) < 0;
	for (size_t i = 0; unused.known && i < config->pool_count; i++)
		scrape_add_with(scrape, NULL, "pool", config->pools[i].name,
				unused_slots_in_pool(&unused, &config->pools[i]));
}

static void add_pods_unused_slots(struct scrape *scrape)
{
	CLEANUP(unused_slots_clear) struct unused_slots unused = { 0 };

	scrape->out->failed |= unused_slots_list(scrape->core, &unused) < 0;
	for (size_t i = 0; i < unused.count; i++) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };
		const struct unused_slot *item = &unused.items[i];
		const int length = (int)strcspn(item->pod, "/");
		char namespace[256];

		TEXT_FORMAT(namespace, "%.*s", length, item->pod);
		exposition_label(&labels, "namespace", namespace);
		exposition_label(&labels, "pod", item->pod + length + 1);
		scrape_add_with(scrape, &labels, "pool", item->pool->name, item->count);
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
	const struct config *config = view_config(core);
	struct device_view device;

	for (size_t i = 0; i < config->policy_count; i++)
		if (may_reserve(&config->policies[i]))
			return true;
	for (size_t i = 0; view_device(core, i, &device); i++)
		if (device.attachment.lease && lease_rate(device.attachment.lease))
			return true;
	return false;
}

/* promtool objects to a name in bits, so a node that reserves nothing is spared it. */
static void add_reservations(struct scrape *scrape)
{
	const struct config *config = view_config(scrape->core);

	if (!has_reservations(scrape->core))
		return;
	for (size_t i = 0; i < config->pool_count; i++) {
		const char *pool = config->pools[i].name;

		scrape_add_with(scrape, NULL, "pool", pool,
				view_reserved_mbps(scrape->core, pool) * BITS_PER_MBIT);
	}
}

static void add_quarantine(struct scrape *scrape)
{
	struct device_view device;
	const char *reason;

	scrape_describe(scrape);
	for (size_t i = 0; view_device(scrape->core, i, &device); i++) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };

		if (view_device_state(scrape->core, i, &reason) != DEVICE_QUARANTINED)
			continue;
		exposition_label(&labels, "device", device.id);
		exposition_label(&labels, "pool", device.pool_name);
		/* A kind, since the words would make a new series of every retry. */
		scrape_add_with(scrape, &labels, "reason",
				device.lease_damaged ? "damaged_lease" : "not_restored", 1);
	}
}

static void add_cordons(struct scrape *scrape)
{
	struct cordon_view cordon;

	scrape_describe(scrape);
	for (size_t i = 0; view_cordon(scrape->core, i, &cordon); i++) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };

		exposition_label(&labels, "kind", cordon_kind_name(cordon.kind));
		scrape_add_with(scrape, &labels, "target", cordon.name, cordon.held);
	}
}

static void add_workloads(struct scrape *scrape)
{
	size_t counts[WORKLOAD_STATE_COUNT] = { 0 };
	struct workload_view workload;

	for (size_t i = 0; view_next_workload(scrape->core, &i, &workload);)
		counts[workload.state]++;
	for (enum workload_state state = 0; state < WORKLOAD_STATE_COUNT; state++)
		scrape_add_with(scrape, NULL, "state", workload_state_name(state), counts[state]);
}

/* Two workloads can have one name, and a series that came twice would spoil the scrape. */
static void add_each_once(struct scrape *scrape, struct strv *all)
{
	strv_sort(all);
	for (size_t i = 0; i < all->count; i++) {
		const struct buffer labels = { .data = all->items[i],
					       .length = strlen(all->items[i]) };

		if (i == 0 || !text_equal(all->items[i - 1], all->items[i]))
			scrape_add(scrape, &labels, 1);
	}
}

static void add_workload_names(struct scrape *scrape)
{
	CLEANUP(strv_clear) struct strv all = { 0 };
	struct workload_view workload;

	for (size_t i = 0; view_next_workload(scrape->core, &i, &workload);) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };

		if (workload.state != scrape->metric->which)
			continue;
		exposition_label(&labels, "namespace", workload.owner->namespace);
		exposition_label(&labels, "pod", workload.owner->name);
		scrape->out->failed |= labels.failed || strv_add(&all, buffer_text(&labels)) < 0;
	}
	add_each_once(scrape, &all);
}

struct outdated_series {
	struct scrape *scrape;
	struct strv all;
};

static void note_outdated(void *userdata, const struct outdated *outdated)
{
	CLEANUP(buffer_clear) struct buffer labels = { 0 };
	struct outdated_series *series = userdata;

	exposition_label(&labels, "namespace", outdated->owner->namespace);
	exposition_label(&labels, "pod", outdated->owner->name);
	exposition_label(&labels, "policy", outdated->policy);
	exposition_label(&labels, "reason", outdated->reason);
	series->scrape->out->failed |=
		labels.failed || strv_add(&series->all, buffer_text(&labels)) < 0;
}

static void add_outdated(struct scrape *scrape)
{
	struct outdated_series series = { .scrape = scrape };

	view_each_outdated(scrape->core, view_config(scrape->core), note_outdated, &series);
	add_each_once(scrape, &series.all);
	strv_clear(&series.all);
}

static void add_durations(struct scrape *scrape, const struct durations *durations)
{
	char bound[32];

	for (size_t i = 0; i < DURATION_BUCKETS; i++) {
		TEXT_FORMAT(bound, "%g", (double)duration_bounds_usec[i] / USEC_PER_SEC);
		scrape_add_part(scrape, "_bucket", NULL, bound, durations->buckets[i]);
	}
	scrape_add_part(scrape, "_bucket", NULL, "+Inf", durations->count);
	buffer_printf(scrape->out, "%s_sum %" PRIu64 ".%06" PRIu64 "\n", scrape->metric->name,
		      durations->sum_usec / USEC_PER_SEC, durations->sum_usec % USEC_PER_SEC);
	scrape_add_part(scrape, "_count", NULL, NULL, durations->count);
}

static void add_attaches(struct scrape *scrape)
{
	add_durations(scrape, &view_statistics(scrape->core)->attach);
}

static void add_releases(struct scrape *scrape)
{
	add_durations(scrape, &view_statistics(scrape->core)->release);
}

static void add_failures(struct scrape *scrape)
{
	for (enum failure_kind kind = 0; kind < FAILURE_KIND_COUNT; kind++)
		scrape_add_with(scrape, NULL, "reason", failure_kind_name(kind),
				view_statistics(scrape->core)->failures[kind]);
}

static void add_sources(struct scrape *scrape)
{
	struct source_view source;

	scrape_describe(scrape);
	for (size_t i = 0; view_next_source(scrape->core, &i, &source);)
		scrape_add_with(scrape, NULL, "source", source.name, source.connected);
}

static void add_reload(struct scrape *scrape)
{
	scrape_add(scrape, NULL, !view_reload_error(scrape->core));
}

static void add_files_changed(struct scrape *scrape)
{
	scrape_add(scrape, NULL, config_files_changed(view_config(scrape->core)));
}

static void add_dropped_lines(struct scrape *scrape)
{
	scrape_add(scrape, NULL, log_dropped());
}

static void add_build(struct scrape *scrape)
{
	scrape_add_with(scrape, NULL, "version", VFPLUG_VERSION, 1);
}

static const struct metric metrics[] = {
	{ "vfplug_pool_devices", "gauge", "Devices of the pool in each state.", .once = add_pools },
	{ "vfplug_pool_unused_slots", "gauge",
	  "Slots of the pool that pods hold and have no device for.",
	  .once = add_pools_unused_slots },
	{ "vfplug_pod_unused_slots", "gauge", "Slots that the pod holds and has no device for.",
	  .once = add_pods_unused_slots },
	{ "vfplug_pool_reserved_bits_per_second", "gauge",
	  "The sum of minTxRate over the pool's leases.", .once = add_reservations },
	{ "vfplug_device_quarantined", "gauge",
	  "1 for each device that is withheld, with the reason.", .once = add_quarantine },
	{ "vfplug_cordon_held_devices", "gauge",
	  "For each cordon, its devices that are not yet released.", .once = add_cordons },
	{ "vfplug_workloads", "gauge", "Workloads that a policy matches, in each state.",
	  .once = add_workloads },
	{ "vfplug_workload_degraded", "gauge",
	  "1 for each workload that runs without all that it should have.",
	  .once = add_workload_names, .which = WORKLOAD_STATE_DEGRADED },
	{ "vfplug_workload_failed", "gauge",
	  "1 for each workload whose attach has failed and is being tried again.",
	  .once = add_workload_names, .which = WORKLOAD_STATE_FAILED },
	{ "vfplug_attach_duration_seconds", "histogram",
	  "From a workload's request until it is ready.", .once = add_attaches },
	{ "vfplug_release_duration_seconds", "histogram",
	  "From the start of a device's release until it is free.", .once = add_releases },
	{ "vfplug_attach_failures_total", "counter", "Tries to attach a workload that have failed.",
	  .once = add_failures },
	{ "vfplug_source_connected", "gauge", "Whether a source that is switched on has its peer.",
	  .once = add_sources },
	{ "vfplug_config_last_reload_successful", "gauge",
	  "Whether the last load of the config succeeded.", .once = add_reload },
	{ "vfplug_config_files_changed", "gauge",
	  "Whether the config on disk is another than the loaded one.", .once = add_files_changed },
	{ "vfplug_workload_policy_outdated", "gauge",
	  "1 for each workload and policy that would apply differently if it started now.",
	  .once = add_outdated },
	{ "vfplug_log_lines_dropped_total", "counter", "Log lines that could not be written.",
	  .once = add_dropped_lines },
	{ "vfplug_build_info", "gauge", "1, with the version.", .once = add_build },
};

void collect_daemon(struct scrape *scrape)
{
	SCRAPE_WRITE(scrape, metrics, &scrape->attachments);
}
