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

static int add_unit(struct offers *known, const char *resource, struct offered unit)
{
	struct offer *offer = (struct offer *)offers_find(known, resource);

	if (!offer) {
		offer = ARRAY_ADD(known->items, known->count);
		if (!offer)
			return -ENOMEM;
		TEXT_COPY(offer->resource.text, resource);
	}
	if (!ARRAY_ADD(offer->units, offer->count))
		return -ENOMEM;
	offer->units[offer->count - 1] = unit;
	return 0;
}

/* `lists` has arrays of ids: by NUMA node for what a pod holds, and else by resource. */
static int add_lists(struct offers *known, const struct json *lists, const char *held_resource)
{
	int r = 0;

	for (struct json_member list = { 0 }; json_next(lists, &list) && list.key;) {
		for (size_t j = 0; r == 0 && j < json_length(list.value); j++) {
			struct offered unit = { .healthy = true, .held = held_resource };

			if (unit_parse(json_text(json_at(list.value, j)) ?: "", &unit.unit))
				r = add_unit(known, held_resource ?: list.key, unit);
		}
	}
	return r;
}

int checkpoint_parse(const char *text, size_t length, struct offers *known, struct error *error)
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

int checkpoint_read(const char *directory, struct offers *known, struct error *error)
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
