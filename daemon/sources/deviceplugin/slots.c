/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/slots.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "core/core.h"
#include "sources/deviceplugin/checkpoint.h"

/* Time for a deleted pod's sandbox to stop. After that, its devices are held without slots. */
#define KEEP_GONE_USEC (60 * USEC_PER_SEC)
/* Time for the kubelet to admit a pod, or to fail to. */
#define KEEP_GRANTS_USEC (10 * USEC_PER_SEC)
#define FIRST_LIST_USEC USEC_PER_SEC
/* Time for a kubelet that starts to get its pods from the API server. */
#define KEEP_KNOWN_USEC (120 * USEC_PER_SEC)

static int add_unused(const struct usage *usage, const struct pod *pod, const struct pool *pool,
		      struct unused_slots *unused)
{
	struct unused_slot item = {
		.pod = pod->title,
		.pool = pool,
		.count = pod_allocation(pod, resource_name(pool, RESOURCE_SLOTS).text)->count,
	};

	for (size_t i = 0; item.count > 0 && i < usage->count; i++)
		item.count -= usage->devices[i].pod == pod && usage->devices[i].pool == pool;
	return item.count > 0 ? ARRAY_APPEND(unused->items, unused->count, item) : 0;
}

static int list_unused(void *userdata, struct unused_slots *unused)
{
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	CLEANUP(usage_clear) struct usage usage = { 0 };
	const struct slots *slots = userdata;
	int r = candidates_list(slots->core, &candidates);

	if (r == 0)
		r = slots_usage(slots, &candidates, false, &usage);
	for (size_t i = 0; r == 0 && i < slots->pods.count; i++) {
		const struct pod *pod = &slots->pods.items[i];

		if (!pod->title || pod->gone_usec || !pod->allocations.count)
			continue;
		for (size_t j = 0; r == 0 && j < usage.config->pool_count; j++)
			r = add_unused(&usage, pod, &usage.config->pools[j], unused);
	}
	return r;
}

void slots_open(struct slots *slots, const struct source_type *source)
{
	slots->opened_usec = clock_now_usec();
	slots->allocator = (struct allocator){
		.source = source,
		.peer = "the kubelet's pod-resources API",
		.ready = slots_ready,
		.constrain = slots_constrain,
		.withhold = slots_withhold,
		.list_unused = list_unused,
		.forget = slots_forget,
		.userdata = slots,
	};
	allocator_add(slots->core, &slots->allocator);
}

void slots_close(struct slots *slots)
{
	allocator_remove(slots->core, &slots->allocator);
	while (!LIST_EMPTY(&slots->lookups))
		slots_forget(slots, LIST_FIRST(&slots->lookups)->owner);
	pod_resources_clear(&slots->pods);
	unit_lists_clear(&slots->known);
}

void slots_listed(struct slots *slots, struct pod_resources *list, bool partial,
		  uint64_t asked_usec)
{
	const struct pod_list_info update = {
		.asked_usec = asked_usec,
		.now_usec = clock_now_usec(),
		.keep_gone_usec = KEEP_GONE_USEC,
		.keep_grants_usec = KEEP_GRANTS_USEC,
		.partial = partial,
	};

	slots->listed_usec = asked_usec;
	/* The kubelet has its pods, and is admitting them. */
	if (checkpoint_is_held(list, &slots->known))
		slots->known_until_usec =
			MIN(slots->known_until_usec, update.now_usec + KEEP_GRANTS_USEC);
	if (pod_resources_update(&slots->pods, list, &update))
		core_devices_freed(slots->core);
	core_schedule(slots->core);
}

void slots_list_failed(struct slots *slots, const char *why, uint64_t asked_usec)
{
	if (!slots->failed_usec || !LIST_EMPTY(&slots->lookups))
		core_schedule(slots->core);
	slots->failed_usec = asked_usec;
	TEXT_COPY(slots->failure.message, why);
}

void slots_kubelet_started(struct slots *slots, struct unit_lists *known, uint64_t age_usec)
{
	unit_lists_clear(&slots->known);
	slots->known = TAKE_STRUCT(*known);
	slots->known_until_usec =
		clock_now_usec() + KEEP_KNOWN_USEC - MIN(age_usec, KEEP_KNOWN_USEC);
}

static const struct pod *find_pod(const struct slots *slots, const struct owner *owner)
{
	return owner && owner->is_pod ? pod_resources_find(&slots->pods, owner_title(owner).text)
				      : NULL;
}

const struct pod *slots_live_pod(const struct slots *slots, const struct owner *owner)
{
	const struct pod *pod = find_pod(slots, owner);

	return pod && !pod->gone_usec ? pod : NULL;
}

int slots_usage(const struct slots *slots, const struct candidates *candidates, bool foresee,
		struct usage *usage)
{
	usage->config = view_config(slots->core);
	usage->pods = &slots->pods;
	if (usage_gather(usage, candidates->items, candidates->count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < candidates->count; i++) {
		const struct owner *owner = candidates->items[i].owner;
		const struct pod *pod = find_pod(slots, owner);
		/* The kubelet lists pods by name, and a name comes back before the old sandbox has
		 * stopped. */
		const uint64_t replaced_usec = pod ? view_pod_replaced_usec(slots->core, owner) : 0;

		if (pod && !pod->gone_usec && !replaced_usec) {
			usage->devices[i].pod = pod;
		} else if (pod && foresee &&
			   (pod->gone_usec || clock_now_usec() - replaced_usec < KEEP_GONE_USEC)) {
			/* The kubelet has freed its slots, and would reject the pod that is to
			 * follow if they turned unhealthy. */
			usage_foresee_release(&usage->devices[i]);
		}
	}
	return 0;
}

int slots_advertise(struct slots *slots, struct unit_lists *lists)
{
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	CLEANUP(usage_clear) struct usage usage = { 0 };
	const struct config *config = view_config(slots->core);
	int r;

	if (!slots->listed_usec && !slots->failed_usec &&
	    !core_is_due(slots->core, slots->opened_usec + FIRST_LIST_USEC))
		return -EAGAIN;
	if (slots->known.count && core_is_due(slots->core, slots->known_until_usec))
		unit_lists_clear(&slots->known);
	/* A cordon can be newer than the kubelet's checkpoint, whose units name no devices. */
	for (size_t i = 0; slots->known.count && i < config->pool_count; i++)
		if (view_pool_has_cordon(slots->core, &config->pools[i]) ||
		    config->pools[i].selection == NOT_SELECTED)
			checkpoint_keep_held(&slots->known, &config->pools[i]);
	r = candidates_list(slots->core, &candidates);
	if (r == 0)
		r = slots_usage(slots, &candidates, true, &usage);
	if (r == 0)
		r = advertisement_make(&usage, lists);
	return r < 0 ? r : checkpoint_merge(lists, &slots->known);
}

int slots_grant(struct slots *slots, const char *resource, const struct unit *units, size_t count,
		struct error *error)
{
	CLEANUP(unit_lists_clear) struct unit_lists lists = { 0 };
	const struct unit_list *list;
	const int r = slots_advertise(slots, &lists);

	if (r < 0)
		return error_errno(error, r, "cannot count what is left of %s", resource);
	list = unit_lists_find(&lists, resource);
	if (!list || !advertisement_covers(list, units, count))
		return error_set(error, -ENOSPC, "this node no longer has %zu of %s to give", count,
				 resource);
	if (pod_resources_grant(&slots->pods, resource, units, count, clock_now_usec()) < 0)
		return error_no_memory(error);
	slots->ask(slots->userdata);
	core_schedule(slots->core);
	return 0;
}
