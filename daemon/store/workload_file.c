/* SPDX-License-Identifier: Apache-2.0 */
#include "store/workload_file.h"

#include <inttypes.h>
#include <limits.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "store/json_file.h"

#define WORKLOAD_VERSION 1
#define PATH_FORMAT "%s/workloads/%" PRIu64 JSON_FILE_SUFFIX

int workload_file_save(const char *runtime_dir, const char *boot_id,
		       const struct workload_file *file, struct error *error)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	char path[PATH_MAX];

	json_add_u64(json, "version", WORKLOAD_VERSION);
	json_add_text(json, "boot_id", boot_id);
	owner_to_json(&file->owner, json_add_object(json, "owner"));
	/* More could not be read back. Its leases have those that the metrics need. */
	if (file->request.labels.count <= LABELS_MAX)
		json_add_labels(json, "labels", &file->request.labels);
	json_add_strv(json, "policies", &file->request.policies);
	if (file->request.declined.count > 0)
		json_add_strv(json, "declined", &file->request.declined);
	if (file->request.calls.count > 0)
		json_add_strv(json, "calls", &file->request.calls);
	json_add_flag(json, "labels_partial",
		      file->request.labels_partial || file->request.labels.count > LABELS_MAX);
	json_add_flag(json, "relabelled", file->request.relabelled);
	json_add_flag(json, "bare", file->request.bare);
	json_add_strv(json, "tokens", &file->tokens);
	json_add_bool(json, "detached", file->request.detached);
	processes_to_json(file->health.unedited, file->health.unedited_count,
			  json_add_array(json, "unedited"));
	json_add_bool(json, "nodes_changed", file->health.nodes_changed);
	json_add_text(json, "interface_problem", file->health.interface_problem);
	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, file->owner.netns_cookie);
	return json_file_write(path, json, false, error);
}

int workload_file_load(const char *runtime_dir, const char *boot_id, uint64_t cookie,
		       struct workload_file *file, struct error *error)
{
	CLEANUP(json_free) struct json *json = NULL;
	struct request *request = &file->request;
	struct health *health = &file->health;
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, cookie);
	r = json_file_read(path, WORKLOAD_VERSION, &json, error);
	if (r < 0)
		return r;
	if (owner_from_json(json_get(json, "owner"), &file->owner) < 0 ||
	    file->owner.netns_cookie != cookie || !json_is_array(json_get(json, "policies")) ||
	    json_to_labels(json_get(json, "labels"), &request->labels) < 0 ||
	    json_to_strv(json_get(json, "tokens"), &file->tokens) < 0 ||
	    json_to_strv(json_get(json, "policies"), &request->policies) < 0 ||
	    json_to_strv(json_get(json, "declined"), &request->declined) < 0 ||
	    json_to_strv(json_get(json, "calls"), &request->calls) < 0 ||
	    processes_from_json(json_get(json, "unedited"), &health->unedited,
				&health->unedited_count) < 0 ||
	    text_replace(&health->interface_problem, json_get_text(json, "interface_problem")) < 0)
		return error_set(error, -EBADMSG, "%s is damaged", path);
	request->labels_partial = json_is_true(json_get(json, "labels_partial"));
	request->relabelled = json_is_true(json_get(json, "relabelled"));
	request->bare = json_is_true(json_get(json, "bare"));
	request->detached = json_is_true(json_get(json, "detached"));
	health->nodes_changed = json_is_true(json_get(json, "nodes_changed"));
	return text_equal(json_get_text(json, "boot_id") ?: "", boot_id) ? 0 : -ESTALE;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): ARRAY_APPEND() writes the count. */
int workload_file_list(const char *runtime_dir, uint64_t **cookies, size_t *count)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	int r = json_file_list(runtime_dir, "workloads", true, &names);
	uint64_t cookie;

	for (size_t i = 0; r == 0 && i < names.count; i++)
		if (text_to_u64(names.items[i], 10, UINT64_MAX, &cookie) == 0)
			r = ARRAY_APPEND(*cookies, *count, cookie);
	return r;
}

void workload_file_remove(const char *runtime_dir, uint64_t cookie)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, cookie);
	file_remove(path);
}

void request_clear(struct request *request)
{
	labels_clear(&request->labels);
	labels_clear(&request->annotations);
	strv_clear(&request->policies);
	strv_clear(&request->declined);
	strv_clear(&request->calls);
}

void health_clear(struct health *health)
{
	free(health->unedited);
	free(health->interface_problem);
}

void workload_file_clear(struct workload_file *file)
{
	owner_clear(&file->owner);
	request_clear(&file->request);
	health_clear(&file->health);
	strv_clear(&file->tokens);
}
