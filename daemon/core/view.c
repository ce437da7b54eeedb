/* SPDX-License-Identifier: Apache-2.0 */
#include "core/view.h"

#include "base/text.h"
#include "core/attachment.h"
#include "core/availability.h"
#include "core/cordon.h"
#include "core/health.h"

void view_observe(struct core *core, struct observer *observer)
{
	LIST_INSERT_HEAD(&core->observers, observer, link);
}

void view_stop_observing(struct observer *observer)
{
	if (observer->link.le_prev)
		LIST_REMOVE(observer, link);
}

const struct config *view_config(const struct core *core)
{
	return core->config;
}

const char *view_reload_error(const struct core *core)
{
	return core->reload_error;
}

const struct paths *view_paths(const struct core *core)
{
	return &core->paths;
}

const struct statistics *view_statistics(const struct core *core)
{
	return &core->statistics;
}

bool view_device(const struct core *core, size_t index, struct device_view *ret)
{
	const struct device *device = index < core->device_count ? core->devices[index] : NULL;
	const struct attachment *attachment;

	if (!device)
		return false;
	attachment = device->attachment;
	*ret = (struct device_view){
		.id = device->id,
		.info = &device->info,
		.hardware = device_hardware(device),
		.pool = device->pool,
		.pool_name = device_pool_name(device),
		.present = device->present,
		.is_hca = device_is_hca(device),
		.is_share = device->share_of[0],
		.lease_damaged = device->lease_error,
		.busy = device->busy ||
			(attachment ? !!attachment->op : device_is_settling(device)),
	};
	if (attachment)
		ret->attachment = (struct attachment_view){
			.lease = attachment->lease,
			.attached = attachment_status(attachment) == DEVICE_ATTACHED,
			.carrier_known = attachment->carrier.state != CARRIER_UNKNOWN,
			.has_carrier = attachment->carrier.state == CARRIER_ON,
			.drifted = attachment->drift.problem,
			.modified = attachment->changes.found,
			.in_bond = attachment->leg.known,
			.bond_active = attachment->leg.active,
			.bond_failures = attachment->leg.failures,
			.workload = attachment->workload,
			.netns = attachment->workload ? &attachment->workload->netns : NULL,
		};
	return true;
}

enum device_state view_device_state(const struct core *core, size_t index, const char **ret_reason)
{
	return device_state(core, core->devices[index], ret_reason);
}

void view_count_devices(const struct core *core, const char *pool,
			size_t counts[DEVICE_STATE_COUNT])
{
	memset(counts, 0, DEVICE_STATE_COUNT * sizeof(*counts));
	for (size_t i = 0; i < core->device_count; i++) {
		const char *name = device_pool_name(core->devices[i]), *reason;

		if (name && text_equal(name, pool) && !device_is_hca(core->devices[i]))
			counts[device_state(core, core->devices[i], &reason)]++;
	}
}

bool view_pool_has_cordon(const struct core *core, const struct pool *pool)
{
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->pool == pool && cordon_reason(core, core->devices[i]))
			return true;
	return strv_contains(&core->cordons.pools, pool->name);
}

uint64_t view_reserved_mbps(const struct core *core, const char *pool)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < core->device_count; i++) {
		const struct attachment *attachment = core->devices[i]->attachment;

		if (attachment && text_equal(attachment->lease->pool, pool))
			sum += lease_rate(attachment->lease);
	}
	return sum;
}

bool view_next_workload(const struct core *core, size_t *cursor, struct workload_view *ret)
{
	while (*cursor < core->workload_count) {
		const struct workload *workload = core->workloads[(*cursor)++];

		if (!workload_is_listed(workload))
			continue;
		ret->handle = workload;
		ret->owner = &workload->owner;
		ret->state = workload_state(workload, &ret->reason);
		return true;
	}
	return false;
}

const struct lease *view_workload_lease(const struct workload *workload, size_t index)
{
	return index < workload->attachment_count ? workload->attachments[index]->lease : NULL;
}

uint64_t view_pod_replaced_usec(const struct core *core, const struct owner *owner)
{
	for (size_t i = core->workload_count; i-- > 0 && &core->workloads[i]->owner != owner;) {
		const struct workload *later = core->workloads[i];

		if (later->owner.is_pod && !workload_is_ending(later) &&
		    text_equal(later->owner.name, owner->name) &&
		    text_equal(later->owner.namespace, owner->namespace))
			return later->begun_usec ?: 1;
	}
	return 0;
}

bool view_next_source(const struct core *core, size_t *cursor, struct source_view *ret)
{
	while (core->sources[*cursor]) {
		const bool connected = core->connected >> *cursor & 1;
		const struct source_type *source = core->sources[(*cursor)++];

		if (source->path && source->path(core->config)) {
			*ret = (struct source_view){ source->name, connected };
			return true;
		}
	}
	return false;
}
