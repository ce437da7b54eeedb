/* SPDX-License-Identifier: Apache-2.0 */
#include "model/owner.h"

#include <limits.h>

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"

struct owner_title owner_title(const struct owner *owner)
{
	struct owner_title title;

	TEXT_FORMAT(title.text, "%s/%s", owner->namespace, owner->name);
	return title;
}

int owner_assign(struct owner *target, const struct owner *source)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	CLEANUP(owner_clear) struct owner copy = { 0 };

	owner_to_json(source, json);
	if (!json_is_complete(json) || owner_from_json(json, &copy) < 0)
		return -ENOMEM;
	copy.is_pod = source->is_pod;
	owner_clear(target);
	*target = TAKE_STRUCT(copy);
	return 0;
}

void owner_to_json(const struct owner *owner, struct json *object)
{
	json_add_text(object, "source", owner->source);
	json_add_text(object, "id", owner->id);
	json_add_text(object, "namespace", owner->namespace);
	json_add_text(object, "name", owner->name);
	json_add_text(object, "pod_uid", owner->pod_uid);
	json_add_text(object, "anchor_path", owner->liveness_path);
	json_add_u64(object, "netns_cookie", owner->netns_cookie);
	json_add_nonzero(object, "reservation", owner->reservation);
	json_add_u64(object, "interface_count", owner->interface_count);
	json_add_bool(object, "late", owner->late);
	processes_to_json(owner->processes, owner->process_count,
			  json_add_array(object, "members"));
}

void processes_to_json(const struct process_ref *processes, size_t count, struct json *array)
{
	for (size_t i = 0; i < count; i++) {
		struct json *process = json_add_object(array, NULL);

		json_add_text(process, "id", processes[i].id);
		json_add_i64(process, "pid", processes[i].pid);
		json_add_u64(process, "start_ticks", processes[i].start_ticks);
		json_add_nonzero(process, "bundle_hash", processes[i].bundle_hash);
	}
}

int processes_from_json(const struct json *array, struct process_ref **processes, size_t *count)
{
	for (size_t i = 0; i < json_length(array); i++) {
		struct process_ref *process =
			array_insert(processes, count, sizeof(*process), *count);
		const struct json *item = json_at(array, i);
		uint64_t pid;

		if (!process)
			return -ENOMEM;
		if (JSON_GET_CHARS(item, "id", process->id) < 0 ||
		    json_to_u64(json_get(item, "pid"), INT_MAX, &pid) < 0 ||
		    json_get_u64(item, "start_ticks", &process->start_ticks) < 0)
			return -EINVAL;
		process->pid = (pid_t)pid;
		json_get_u32(item, "bundle_hash", &process->bundle_hash);
	}
	return 0;
}

int owner_from_json(const struct json *object, struct owner *owner)
{
	if (text_replace(&owner->id, json_get_text(object, "id")) < 0 ||
	    text_replace(&owner->namespace, json_get_text(object, "namespace")) < 0 ||
	    text_replace(&owner->name, json_get_text(object, "name")) < 0 ||
	    text_replace(&owner->pod_uid, json_get_text(object, "pod_uid")) < 0 ||
	    text_replace(&owner->liveness_path, json_get_text(object, "anchor_path")) < 0)
		return -ENOMEM;
	if (JSON_GET_CHARS(object, "source", owner->source) < 0 || !owner->id ||
	    !owner->namespace || !owner->name ||
	    json_get_u64(object, "netns_cookie", &owner->netns_cookie) < 0 ||
	    json_get_u32(object, "interface_count", &owner->interface_count) < 0)
		return -EINVAL;
	json_get_u64(object, "reservation", &owner->reservation);
	owner->late = json_is_true(json_get(object, "late"));
	return processes_from_json(json_get(object, "members"), &owner->processes,
				   &owner->process_count);
}

void owner_clear(struct owner *owner)
{
	free(owner->id);
	free(owner->namespace);
	free(owner->name);
	free(owner->pod_uid);
	free(owner->liveness_path);
	free(owner->processes);
	*owner = (struct owner){ 0 };
}
