/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/checkpoint.h"

#include <limits.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/sockets.h"
#include "sources/deviceplugin/advertisement.h"

#define CHECKPOINT_MAX (16U * 1024 * 1024)

/* `lists` has arrays of ids: by NUMA node for what a pod holds, and else by resource. */
static int add_lists(struct unit_lists *known, const struct json *lists, const char *held_resource)
{
	int r = 0;

	for (struct json_member list = { 0 }; json_next(lists, &list) && list.key;) {
		for (size_t j = 0; r == 0 && j < json_length(list.value); j++) {
			struct unit unit;

			if (unit_parse(json_text(json_at(list.value, j)) ?: "", &unit)) {
				unit.healthy = true;
				unit.held = held_resource;
				r = unit_lists_add(known, held_resource ?: list.key, unit);
			}
		}
	}
	return r;
}

int checkpoint_parse(const char *text, size_t length, struct unit_lists *known, struct error *error)
{
	CLEANUP(json_free) struct json *json = NULL;
	int r = json_parse(text, length, &json, error);
	const struct json *data = json_get(json, "Data");
	const struct json *entries = json_get(data, "PodDeviceEntries");

	if (r < 0)
		return r;
	for (size_t i = 0; r == 0 && i < json_length(entries); i++)
		r = add_lists(known, json_get(json_at(entries, i), "DeviceIDs"),
			      json_get_text(json_at(entries, i), "ResourceName") ?: "");
	if (r == 0)
		r = add_lists(known, json_get(data, "RegisteredDevices"), NULL);
	return r < 0 ? error_errno(error, r, "cannot list its devices") : 0;
}

int checkpoint_read(const char *directory, struct unit_lists *known, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, "%s/" KUBELET_CHECKPOINT, directory);
	r = file_read(path, CHECKPOINT_MAX, &text);
	if (r < 0)
		return r == -ENOENT ? 0 : error_errno(error, r, "cannot read %s", path);
	r = checkpoint_parse(buffer_text(&text), text.length, known, error);
	return r < 0 ? error_prefix(error, r, "cannot read %s", path) : 0;
}

static int merge_list(struct unit_list *list, const struct unit_list *known)
{
	for (size_t i = 0; i < known->count; i++) {
		const struct unit *found = unit_list_find(list, &known->units[i]);

		if (found && found->healthy && !known->units[i].held)
			known->units[i].healthy = false;
	}
	for (size_t i = 0; i < known->count && list->count - list->sorted < ADVERTISED_UNITS_MAX;
	     i++) {
		const struct unit unit = { known->units[i].zone, known->units[i].index, true,
					   false };
		struct unit *found = unit_list_find(list, &unit);

		if (!known->units[i].healthy)
			continue;
		if (found)
			found->healthy = true;
		else if (ARRAY_APPEND(list->units, list->count, unit) < 0)
			return -ENOMEM;
	}
	unit_list_sort(list);
	return 0;
}

int checkpoint_merge(struct unit_lists *lists, struct unit_lists *known)
{
	for (size_t i = 0; i < lists->count; i++) {
		const struct unit_list *own = unit_lists_find(known, lists->items[i].resource);

		if (own && merge_list(&lists->items[i], own) < 0)
			return -ENOMEM;
	}
	return 0;
}

void checkpoint_keep_held(struct unit_lists *known, const struct pool *pool)
{
	for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
		const struct unit_list *list =
			unit_lists_find(known, resource_name(pool, kind).text);

		for (size_t i = 0; list && i < list->count; i++)
			list->units[i].healthy &= list->units[i].held;
	}
}

bool checkpoint_is_held(const struct pod_resources *pods, const struct unit_lists *known)
{
	for (size_t i = 0; i < pods->count; i++)
		for (size_t j = 0; j < known->count; j++)
			if (pod_allocation(&pods->items[i], known->items[j].resource)->count)
				return true;
	return false;
}
