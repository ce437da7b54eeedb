/* SPDX-License-Identifier: Apache-2.0 */
#include "store/claim_file.h"

#include <ctype.h>
#include <limits.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/strv.h"
#include "base/text.h"
#include "store/json_file.h"

#define CLAIM_VERSION 1
#define FOLDER "claims"
#define PATH_FORMAT "%s/" FOLDER "/%s" JSON_FILE_SUFFIX

void claim_clear(struct claim *claim)
{
	free(claim->grants);
	*claim = (struct claim){ 0 };
}

bool claim_uid_is_valid(const char *uid)
{
	size_t length = 0;

	while (isalnum((unsigned char)uid[length]) || uid[length] == '-')
		length++;
	return length > 0 && length < KUBE_UID_SIZE && !uid[length];
}

int claim_from_json(const struct json *json, struct claim *claim)
{
	const struct json *grants = json_get(json, "devices");

	if (JSON_GET_CHARS(json, "uid", claim->uid) < 0 || !claim_uid_is_valid(claim->uid) ||
	    JSON_GET_CHARS(json, "namespace", claim->namespace) < 0 ||
	    JSON_GET_CHARS(json, "name", claim->name) < 0 ||
	    JSON_GET_CHARS(json, "pod_uid", claim->pod_uid) < 0 ||
	    JSON_GET_CHARS(json, "pod_name", claim->pod_name) < 0 || json_length(grants) == 0 ||
	    json_length(grants) > CLAIM_GRANTS_MAX)
		return -EBADMSG;
	for (size_t i = 0; i < json_length(grants); i++) {
		struct grant *grant = ARRAY_ADD(claim->grants, claim->grant_count);
		const struct json *item = json_at(grants, i);

		if (!grant)
			return -ENOMEM;
		if (JSON_GET_CHARS(item, "request", grant->request) < 0 ||
		    JSON_GET_CHARS(item, "pool", grant->pool) < 0 ||
		    JSON_GET_CHARS(item, "slice_pool", grant->slice_pool) < 0 ||
		    JSON_GET_CHARS(item, "device", grant->device) < 0 ||
		    JSON_GET_CHARS(item, "share_id", grant->share_id) < 0 ||
		    json_get_u32(item, "mbps", &grant->mbps) < 0)
			return -EBADMSG;
	}
	return 0;
}

int claim_file_save(const char *runtime_dir, const struct claim *claim, struct error *error)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	char path[PATH_MAX];
	struct json *grants;

	json_add_u64(json, "version", CLAIM_VERSION);
	json_add_text(json, "uid", claim->uid);
	json_add_text(json, "namespace", claim->namespace);
	json_add_text(json, "name", claim->name);
	json_add_text(json, "pod_uid", claim->pod_uid);
	json_add_text(json, "pod_name", claim->pod_name);
	grants = json_add_array(json, "devices");
	for (size_t i = 0; i < claim->grant_count; i++) {
		const struct grant *grant = &claim->grants[i];
		struct json *item = json_add_object(grants, NULL);

		json_add_text(item, "request", grant->request);
		json_add_text(item, "pool", grant->pool);
		json_add_text(item, "slice_pool", grant->slice_pool);
		json_add_text(item, "device", grant->device);
		json_add_text(item, "share_id", grant->share_id);
		json_add_u64(item, "mbps", grant->mbps);
	}
	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, claim->uid);
	return json_file_write(path, json, false, error);
}

int claim_file_remove(const char *runtime_dir, const char *uid, struct error *error)
{
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, uid);
	r = file_remove(path);
	return r < 0 ? error_errno(error, r, "cannot remove %s", path) : 0;
}

static int load(const char *path, const char *uid, struct claim *claim, struct error *error)
{
	CLEANUP(json_free) struct json *json = NULL;
	int r = json_file_read(path, CLAIM_VERSION, &json, error);

	if (r < 0)
		return r;
	r = claim_from_json(json, claim);
	if (r == -ENOMEM)
		return error_no_memory(error);
	if (r < 0 || !text_equal(claim->uid, uid))
		return error_set(error, -EBADMSG, "it is not the claim that it is named for");
	return 0;
}

int claim_files_load(const char *runtime_dir, int (*take)(void *userdata, struct claim *claim),
		     void *userdata, struct error *error)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	int r = json_file_list(runtime_dir, FOLDER, true, &names);

	if (r < 0)
		return error_errno(error, r, "cannot list %s/" FOLDER, runtime_dir);
	for (size_t i = 0; i < names.count; i++) {
		CLEANUP(claim_clear) struct claim claim = { 0 };
		char path[PATH_MAX];

		TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, names.items[i]);
		r = load(path, names.items[i], &claim, error);
		if (r == -EBADMSG) {
			log_error("Setting %s aside until the kubelet's next start: %s", path,
				  error->message);
			json_file_set_aside(path);
		} else if (r == -EPROTONOSUPPORT) {
			log_error("Leaving %s alone: %s", path, error->message);
		} else if (r < 0) {
			return r;
		} else if (take(userdata, &claim) < 0) {
			return error_no_memory(error);
		}
	}
	return 0;
}
