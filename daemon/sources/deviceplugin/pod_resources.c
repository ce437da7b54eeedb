/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/pod_resources.h"

#include "base/array.h"
#include "base/text.h"

struct pod *pod_resources_add(struct pod_resources *pods, const char *title)
{
	struct pod *pod = ARRAY_ADD(pods->items, pods->count);

	if (pod && text_replace(&pod->title, title) < 0) {
		pods->count--;
		return NULL;
	}
	return pod;
}

const struct unit_list *pod_allocation(const struct pod *pod, const char *resource)
{
	static const struct unit_list nothing;

	return (pod ? unit_lists_find(&pod->allocations, resource) : NULL) ?: &nothing;
}

struct pod *pod_resources_find(const struct pod_resources *pods, const char *title)
{
	for (size_t i = 0; i < pods->count; i++)
		if (pods->items[i].title && text_equal(pods->items[i].title, title))
			return &pods->items[i];
	return NULL;
}

static bool overlap(const struct pod *a, const struct pod *b)
{
	for (size_t i = 0; i < a->allocations.count; i++) {
		const struct unit_list *own = &a->allocations.items[i];
		const struct unit_list *other = pod_allocation(b, own->resource);

		for (size_t j = 0; j < own->count; j++)
			if (unit_list_find(other, &own->units[j]))
				return true;
	}
	return false;
}

static void displace_pods(struct pod_resources *pods, const struct pod *grant)
{
	for (size_t i = 0; i < pods->count; i++) {
		struct pod *pod = &pods->items[i];

		if (pod->title && !pod->gone_usec && overlap(grant, pod))
			pod->gone_usec = grant->granted_usec;
	}
}

/* A container may be given the units of an init container again. */
static void take_from_grants(struct pod_resources *pods, const struct unit_list *taken)
{
	for (size_t i = 0; i < pods->count; i++) {
		struct unit_list *list =
			unit_lists_find(&pods->items[i].allocations, taken->resource);

		if (pods->items[i].title || !list || list == taken)
			continue;
		for (size_t j = list->count; j-- > 0;)
			if (unit_list_find(taken, &list->units[j]))
				ARRAY_REMOVE(list->units, list->count, j);
		list->sorted = list->count;
	}
}

int pod_resources_grant(struct pod_resources *pods, const char *resource, const struct unit *units,
			size_t count, uint64_t now_usec)
{
	struct pod *grant = pod_resources_add(pods, NULL);
	struct unit_list *list = grant ? unit_lists_get(&grant->allocations, resource) : NULL;
	int r = 0;

	if (!list)
		return -ENOMEM;
	for (size_t i = 0; r == 0 && i < count; i++)
		r = ARRAY_APPEND(list->units, list->count, units[i]);
	unit_list_sort(list);
	grant->granted_usec = now_usec;
	take_from_grants(pods, list);
	displace_pods(pods, grant);
	return r;
}

static bool is_listed(const struct pod_resources *list, const struct pod *grant)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].title && !list->items[i].gone_usec &&
		    overlap(grant, &list->items[i]))
			return true;
	return false;
}

/* Whether the pod outlasts the list, which it may correct. */
static bool carry_over(struct pod *pod, struct pod_resources *list,
		       const struct pod_list_info *update, bool *freed)
{
	if (pod->title) {
		const struct pod *listed = pod_resources_find(list, pod->title);

		if (!listed && !pod->gone_usec && update->partial)
			return true;
		if (!pod->gone_usec && pod->allocations.count && (!listed || !overlap(pod, listed)))
			*freed = true;
		if (!pod->gone_usec)
			pod->gone_usec = update->now_usec;
		return !listed && update->now_usec - pod->gone_usec < update->keep_gone_usec;
	}
	if (pod->granted_usec >= update->asked_usec) {
		displace_pods(list, pod);
		return true;
	}
	if (is_listed(list, pod))
		return false;
	if (update->asked_usec - pod->granted_usec < update->keep_grants_usec)
		return true;
	*freed = true;
	return false;
}

bool pod_resources_update(struct pod_resources *pods, struct pod_resources *list,
			  const struct pod_list_info *update)
{
	bool freed = false;

	for (size_t i = 0; i < pods->count; i++) {
		struct pod *pod = &pods->items[i];

		if (carry_over(pod, list, update, &freed) &&
		    ARRAY_APPEND(list->items, list->count, *pod) == 0)
			*pod = (struct pod){ 0 };
	}
	pod_resources_clear(pods);
	*pods = TAKE_STRUCT(*list);
	return freed;
}

void pod_resources_clear(struct pod_resources *pods)
{
	for (size_t i = 0; i < pods->count; i++) {
		free(pods->items[i].title);
		free(pods->items[i].cpus);
		unit_lists_clear(&pods->items[i].allocations);
		strv_clear(&pods->items[i].device_ids);
	}
	free(pods->items);
	*pods = (struct pod_resources){ 0 };
}
