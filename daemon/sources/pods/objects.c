/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/pods/objects.h"

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"

#include "vfplug.h"

#define STATUS_BYTES_MAX (64U << 10)
#define STATUS_PARTS_MAX 4096U

static void object_clear(struct object *object)
{
	free(object->key);
	labels_clear(&object->labels);
	labels_clear(&object->annotations);
	free(object->namespace);
	free(object->name);
	free(object->version);
	free(object->network_status);
}

static size_t position_of(const struct objects *objects, const char *key)
{
	return ARRAY_LOWER_BOUND(objects->count, i, strcmp(objects->items[i].key, key) < 0);
}

struct object *objects_find(const struct objects *objects, const char *key)
{
	const size_t i = position_of(objects, key);

	return i < objects->count && text_equal(objects->items[i].key, key) ? &objects->items[i]
									    : NULL;
}

/* Whoever writes the pod chooses the text, and "{}," takes the parser nearly 1 KiB. */
static const char *status_within_limits(const char *text)
{
	size_t parts = 0;

	if (!text || strlen(text) > STATUS_BYTES_MAX)
		return NULL;
	for (const char *at = text; (at = strpbrk(at, "{[,")); at++)
		parts++;
	return parts > STATUS_PARTS_MAX ? NULL : text;
}

static int read_pod(const struct objects *objects, const struct json *metadata, struct object *pod)
{
	const struct json *annotations = json_get(metadata, "annotations");
	const char *status = json_get_text(annotations, NETWORK_STATUS_ANNOTATION);

	pod->deleted = json_get(metadata, "deletionTimestamp");
	if (text_replace(&pod->namespace, json_get_text(metadata, "namespace") ?: "") < 0 ||
	    text_replace(&pod->name, json_get_text(metadata, "name") ?: "") < 0 ||
	    text_replace(&pod->version, json_get_text(metadata, "resourceVersion") ?: "") < 0 ||
	    text_replace(&pod->network_status, status_within_limits(status)) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < objects->kept_annotations.count; i++) {
		const char *key = objects->kept_annotations.items[i];
		const char *value = json_get_text(annotations, key);

		if (value && labels_set(&pod->annotations, key, value) < 0)
			return -ENOMEM;
	}
	labels_remove(&pod->labels, VFPLUG_NETNS_LABEL);
	/* The kubelet adds these to a sandbox's labels. */
	return labels_set(&pod->labels, "io.kubernetes.pod.name", pod->name)
		       ?: labels_set(&pod->labels, "io.kubernetes.pod.namespace", pod->namespace)
		       ?: labels_set(&pod->labels, "io.kubernetes.pod.uid", pod->key);
}

static int drop(struct objects *objects, struct object *object)
{
	if (!object)
		return 0;
	object_clear(object);
	ARRAY_REMOVE(objects->items, objects->count, (size_t)(object - objects->items));
	return 1;
}

static int put(struct objects *objects, const char *key, const struct json *metadata)
{
	CLEANUP(object_clear) struct object fresh = { .key = strdup(key), .listed = true };
	struct object *slot = objects_find(objects, key);
	const size_t position = position_of(objects, key);
	int r = fresh.key ? json_to_labels(json_get(metadata, "labels"), &fresh.labels) : -ENOMEM;
	bool changed;

	/* Too many labels must not hide a pod from the end of its namespace's permission. */
	if ((r == 0 || r == -E2BIG) && objects->are_pods)
		r = read_pod(objects, metadata, &fresh);
	/* Labels that cannot all be read are not known, and the old ones are no longer true. */
	if (r < 0) {
		drop(objects, slot);
		return r == -ENOMEM ? r : 1;
	}
	changed = !slot || !labels_equal(&slot->labels, &fresh.labels) ||
		  !labels_equal(&slot->annotations, &fresh.annotations);
	if (!slot && !(slot = ARRAY_INSERT(objects->items, objects->count, position)))
		return -ENOMEM;
	fresh.revision = changed ? ++objects->revisions : slot->revision;
	fresh.writes = slot->writes;
	fresh.writes.hold_usec = 0;
	fresh.writes.settled &= text_equal(slot->network_status ?: "", fresh.network_status ?: "");
	object_clear(slot);
	*slot = TAKE_STRUCT(fresh);
	return changed;
}

int objects_take(struct objects *objects, enum api_change change, const struct json *json)
{
	const struct json *metadata = json_get(json, "metadata");
	const char *key = json_get_text(metadata, objects->are_pods ? "uid" : "name");
	int changed = 0;

	if (change == API_PUT)
		return key ? put(objects, key, metadata) : 0;
	if (change == API_DELETED)
		return key ? drop(objects, objects_find(objects, key)) : 0;
	for (size_t i = objects->count; i-- > 0;)
		if (change == API_LIST_BEGIN)
			objects->items[i].listed = false;
		else if (change == API_LIST_END && !objects->items[i].listed)
			changed = drop(objects, &objects->items[i]);
	return changed;
}

void objects_clear(struct objects *objects)
{
	while (objects->count > 0)
		object_clear(&objects->items[--objects->count]);
	pointer_free(&objects->items);
	strv_clear(&objects->kept_annotations);
}
