/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "core/status.h"
#include "core/workload.h"
#include "metrics/collect.h"
#include "metrics/exposition.h"

#include "vfplug.h"

static void add_with_label(struct buffer *out, const char *name, const char *label,
			   const char *text, uint64_t value)
{
	CLEANUP(buffer_clear) struct buffer labels = { 0 };

	exposition_label(&labels, label, text);
	exposition_sample(out, name, &labels, value);
}

static void add_pools(const struct core *core, struct buffer *out)
{
	const char *const name = "vfplug_pool_devices";

	exposition_family(out, name, "gauge", "Devices of the pool in each state.");
	for (size_t i = 0; i < core->config->pool_count; i++) {
		const char *pool = core->config->pools[i].name;
		size_t counts[DEVICE_STATE_COUNT];

		status_count_devices(core, pool, counts);
		for (enum device_state state = 0; state < DEVICE_STATE_COUNT; state++) {
			CLEANUP(buffer_clear) struct buffer labels = { 0 };

			exposition_label(&labels, "pool", pool);
			exposition_label(&labels, "state", device_state_name(state));
			exposition_sample(out, name, &labels, counts[state]);
		}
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
				 device->damage ? "damaged_lease" : "not_restored");
		exposition_sample(out, name, &labels, 1);
	}
}

static void add_workloads(const struct core *core, struct buffer *out)
{
	const char *const name = "vfplug_workloads";
	size_t counts[WORKLOAD_STATE_COUNT] = { 0 };
	struct error reason;

	for (size_t i = 0; i < core->workload_count; i++)
		if (workload_is_listed(core->workloads[i]))
			counts[workload_state(core->workloads[i], &reason)]++;
	exposition_family(out, name, "gauge", "Workloads that a policy matches, in each state.");
	for (enum workload_state state = 0; state < WORKLOAD_STATE_COUNT; state++)
		add_with_label(out, name, "state", workload_state_name(state), counts[state]);
}

static void add_sources(const struct core *core, struct buffer *out)
{
	const char *const name = "vfplug_source_connected";

	exposition_family(out, name, "gauge", "Whether a source that is switched on has its peer.");
	for (enum source source = 0; source < SOURCE_COUNT; source++)
		if (status_source_is_on(core, source))
			add_with_label(out, name, "source", source_name(source),
				       core->connected[source]);
}

void collect_daemon(const struct core *core, struct buffer *out)
{
	const char *const reload = "vfplug_config_last_reload_successful";
	const char *const build = "vfplug_build_info";

	add_pools(core, out);
	add_quarantine(core, out);
	add_workloads(core, out);
	add_sources(core, out);
	exposition_family(out, reload, "gauge", "Whether the last load of the config succeeded.");
	exposition_sample(out, reload, NULL, !core->reload_error);
	exposition_family(out, build, "gauge", "1, with the version.");
	add_with_label(out, build, "version", VFPLUG_VERSION, 1);
}
