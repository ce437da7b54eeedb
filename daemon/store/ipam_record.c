/* SPDX-License-Identifier: Apache-2.0 */
#include "store/ipam_record.h"

#include <ctype.h>
#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "store/json_file.h"

#define PATH_FORMAT "%s/ipam/%s" JSON_FILE_SUFFIX

static int set_texts(struct ipam_record *record, const char *ipam, const char *network,
		     const char *namespace, const char *name, const char *pod_uid)
{
	if (!ipam || !network || !namespace || !name)
		return -EINVAL;
	if (text_replace(&record->ipam, ipam) < 0 || text_replace(&record->network, network) < 0 ||
	    text_replace(&record->namespace, namespace) < 0 ||
	    text_replace(&record->name, name) < 0 || text_replace(&record->pod_uid, pod_uid) < 0) {
		ipam_record_clear(record);
		return -ENOMEM;
	}
	return 0;
}

int ipam_record_from_lease(const struct lease *lease, struct ipam_record *ret)
{
	struct ipam_record record = { .netns_cookie = lease->owner.netns_cookie };
	int r;

	TEXT_COPY(record.token, lease->token);
	TEXT_COPY(record.boot_id, lease->boot_id);
	TEXT_COPY(record.device, lease->hardware.id);
	TEXT_COPY(record.interface, settings_interface(&lease->settings));
	/* With the token in the id, a late DEL for one attempt cannot free the next one's address.
	 * CNI wants an id that starts with a letter or a digit. */
	TEXT_FORMAT(record.container_id, "%.64s-%s", lease->owner.id, lease->token);
	for (char *c = record.container_id; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = c == record.container_id ? 'x' : '-';
	r = set_texts(&record, lease->settings.ipam, lease->settings.network,
		      lease->owner.namespace, lease->owner.name, lease->owner.pod_uid);
	if (r == 0)
		*ret = record;
	return r;
}

void ipam_record_clear(struct ipam_record *record)
{
	free(record->ipam);
	free(record->network);
	free(record->namespace);
	free(record->name);
	free(record->pod_uid);
	*record = (struct ipam_record){ 0 };
}

struct json *ipam_record_to_json(const struct ipam_record *record)
{
	struct json *json = json_new_object();

	json_add_u64(json, "version", IPAM_RECORD_VERSION);
	json_add_text(json, "token", record->token);
	json_add_text(json, "boot_id", record->boot_id);
	json_add_text(json, "device", record->device);
	json_add_u64(json, "netns_cookie", record->netns_cookie);
	json_add_text(json, "container_id", record->container_id);
	json_add_text(json, "interface", record->interface);
	json_add_text(json, "ipam", record->ipam);
	json_add_text(json, "network", record->network);
	json_add_text(json, "namespace", record->namespace);
	json_add_text(json, "name", record->name);
	json_add_text(json, "pod_uid", record->pod_uid);
	return json;
}

int ipam_record_from_json(const struct json *json, struct ipam_record *ret)
{
	struct ipam_record record = { 0 };
	int r;

	if (JSON_GET_CHARS(json, "token", record.token) < 0 ||
	    JSON_GET_CHARS(json, "boot_id", record.boot_id) < 0 ||
	    JSON_GET_CHARS(json, "device", record.device) < 0 ||
	    JSON_GET_CHARS(json, "container_id", record.container_id) < 0 ||
	    JSON_GET_CHARS(json, "interface", record.interface) < 0 ||
	    json_get_u64(json, "netns_cookie", &record.netns_cookie) < 0)
		return -EINVAL;
	r = set_texts(&record, json_get_text(json, "ipam"), json_get_text(json, "network"),
		      json_get_text(json, "namespace"), json_get_text(json, "name"),
		      json_get_text(json, "pod_uid"));
	if (r == 0)
		*ret = record;
	return r;
}

int ipam_record_save(const char *state_dir, const struct ipam_record *record, struct error *error)
{
	CLEANUP(json_free) struct json *json = ipam_record_to_json(record);
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, state_dir, record->token);
	return json_file_write(path, json, true, error);
}

bool ipam_record_exists(const char *state_dir, const char *token)
{
	return file_exists(PATH_FORMAT, state_dir, token);
}

int ipam_record_remove(const char *state_dir, const char *token)
{
	char path[PATH_MAX];

	/* A kill during ipam_record_save() leaves the temporary file. */
	TEXT_FORMAT(path, PATH_FORMAT ".tmp", state_dir, token);
	file_remove(path);
	TEXT_FORMAT(path, PATH_FORMAT, state_dir, token);
	return file_remove(path);
}

int ipam_record_list(const char *state_dir, struct strv *tokens)
{
	return json_file_list(state_dir, "ipam", false, tokens);
}

int ipam_record_load(const char *state_dir, const char *token, struct ipam_record *ret,
		     struct error *error)
{
	CLEANUP(json_free) struct json *json = NULL;
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, PATH_FORMAT, state_dir, token);
	r = json_file_read(path, IPAM_RECORD_VERSION, &json, error);
	if (r == 0) {
		r = ipam_record_from_json(json, ret);
		if (r < 0)
			error_errno(error, r, "a field cannot be read");
	}
	if (r != -EBADMSG && r != -EINVAL)
		return r;
	json_file_set_aside(path);
	return error_prefix(
		error, -EBADMSG,
		"%s is damaged and has been set aside, so its address must be freed by hand", path);
}
