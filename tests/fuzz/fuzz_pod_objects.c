/* SPDX-License-Identifier: Apache-2.0 */
#include <stdint.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "sources/pods/objects.h"
#include "sources/pods/status_merge.h"

#include "fuzz.h"

/* What has been merged needs no second write, or the daemon would write without end. */
static void merge(const char *annotation, const char *entries)
{
	CLEANUP(buffer_clear) struct buffer first = { 0 };
	CLEANUP(buffer_clear) struct buffer second = { 0 };
	CLEANUP(json_free) struct json *own = NULL;

	if (json_parse(entries, strlen(entries), &own, NULL) == 0 &&
	    status_merge(annotation, own, &first) > 0 && status_merge(first.data, own, &second) > 0)
		abort();
}

static void merge_both_ways(const char *annotation)
{
	merge(annotation, "[]");
	merge(annotation, "[{\"interface\": \"net1\", \"default\": true}]");
}

/* The input is a pod's network-status annotation, and a list of objects from a watch. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) char *text = strndup((const char *)data, size);
	CLEANUP(objects_clear) struct objects pods = { .are_pods = true };
	CLEANUP(json_free) struct json *list = NULL;

	merge_both_ways(text);
	if (json_parse((const char *)data, size, &list, NULL) < 0 ||
	    strv_add(&pods.kept_annotations, "a") < 0)
		return 0;
	for (size_t i = 0; i < json_length(list); i++) {
		uint64_t change = API_PUT;

		json_to_u64(json_get(json_at(list, i), "change"), API_CURRENT_CHANGED, &change);
		objects_take(&pods, (enum api_change)change, json_at(list, i));
	}
	for (size_t i = 0; i < pods.count; i++) {
		if (objects_find(&pods, pods.items[i].key) != &pods.items[i])
			abort();
		merge_both_ways(pods.items[i].network_status);
	}
	return 0;
}
