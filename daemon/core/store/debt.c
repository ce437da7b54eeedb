/* SPDX-License-Identifier: Apache-2.0 */
#include "core/store/debt.h"

#include <ctype.h>
#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "core/store/record.h"
#include "kernel/cni.h"

#define PATH_FORMAT "%s/ipam/%s" RECORD_SUFFIX

static int set_texts(struct debt *debt, const char *ipam, const char *network,
		     const char *namespace, const char *name, const char *pod_uid)
{
	if (!ipam || !network || !namespace || !name)
		return -EINVAL;
	if (text_replace(&debt->ipam, ipam) < 0 || text_replace(&debt->network, network) < 0 ||
	    text_replace(&debt->namespace, namespace) < 0 || text_replace(&debt->name, name) < 0 ||
	    text_replace(&debt->pod_uid, pod_uid) < 0) {
		debt_clear(debt);
		return -ENOMEM;
	}
	return 0;
}

int debt_from_lease(const struct lease *lease, struct debt *ret)
{
	struct debt debt = { .netns_cookie = lease->owner.netns_cookie };
	int r;

	TEXT_COPY(debt.token, lease->token);
	TEXT_COPY(debt.boot_id, lease->boot_id);
	TEXT_COPY(debt.device, lease->hardware.id);
	TEXT_COPY(debt.interface, lease->settings.name);
	/* With the token in the id, a late DEL for one attempt cannot free the next one's address.
	 * CNI wants an id that starts with a letter or a digit. */
	TEXT_FORMAT(debt.container_id, "%.64s-%s", lease->owner.id, lease->token);
	for (char *c = debt.container_id; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = c == debt.container_id ? 'x' : '-';
	r = set_texts(&debt, lease->settings.ipam, lease->settings.network, lease->owner.namespace,
		      lease->owner.name, lease->owner.pod_uid);
	if (r == 0)
		*ret = debt;
	return r;
}

void debt_clear(struct debt *debt)
{
	free(debt->ipam);
	free(debt->network);
	free(debt->namespace);
	free(debt->name);
	free(debt->pod_uid);
	*debt = (struct debt){ 0 };
}

struct cni_call debt_call(const struct debt *debt, const char *runtime_dir,
			  const struct strv *cni_path, const char *netns_path,
			  uint64_t timeout_usec)
{
	return (struct cni_call){
		.path = cni_path,
		.runtime_dir = runtime_dir,
		.ipam = debt->ipam,
		.network = debt->network,
		.container_id = debt->container_id,
		.interface = debt->interface,
		.netns_path = netns_path,
		.pod_namespace = debt->namespace,
		.pod_name = debt->name,
		.pod_uid = debt->pod_uid,
		.timeout_usec = timeout_usec,
	};
}

struct json *debt_to_json(const struct debt *debt)
{
	struct json *json = json_new_object();

	json_add_u64(json, "version", DEBT_VERSION);
	json_add_text(json, "token", debt->token);
	json_add_text(json, "boot_id", debt->boot_id);
	json_add_text(json, "device", debt->device);
	json_add_u64(json, "netns_cookie", debt->netns_cookie);
	json_add_text(json, "container_id", debt->container_id);
	json_add_text(json, "interface", debt->interface);
	json_add_text(json, "ipam", debt->ipam);
	json_add_text(json, "network", debt->network);
	json_add_text(json, "namespace", debt->namespace);
	json_add_text(json, "name", debt->name);
	json_add_text(json, "pod_uid", debt->pod_uid);
	return json;
}

int debt_from_json(const struct json *json, struct debt *ret)
{
	struct debt debt = { 0 };
	int r;

	if (JSON_GET_CHARS(json, "token", debt.token) < 0 ||
	    JSON_GET_CHARS(json, "boot_id", debt.boot_id) < 0 ||
	    JSON_GET_CHARS(json, "device", debt.device) < 0 ||
	    JSON_GET_CHARS(json, "container_id", debt.container_id) < 0 ||
	    JSON_GET_CHARS(json, "interface", debt.interface) < 0 ||
	    json_to_u64(json_get(json, "netns_cookie"), UINT64_MAX, &debt.netns_cookie) < 0)
		return -EINVAL;
	r = set_texts(&debt, json_get_text(json, "ipam"), json_get_text(json, "network"),
		      json_get_text(json, "namespace"), json_get_text(json, "name"),
		      json_get_text(json, "pod_uid"));
	if (r == 0)
		*ret = debt;
	return r;
}

int debt_save(const char *state_dir, const struct debt *debt, struct error *error)
{
	CLEANUP(json_free) struct json *json = debt_to_json(debt);
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, state_dir, debt->token);
	return record_write(path, json, true, error);
}

bool debt_exists(const char *state_dir, const char *token)
{
	return file_exists(PATH_FORMAT, state_dir, token);
}

int debt_remove(const char *state_dir, const char *token)
{
	char path[PATH_MAX];

	/* A kill during debt_save() leaves the temporary file. */
	TEXT_FORMAT(path, PATH_FORMAT ".tmp", state_dir, token);
	file_remove(path);
	TEXT_FORMAT(path, PATH_FORMAT, state_dir, token);
	return file_remove(path);
}

int debt_list(const char *state_dir, struct strv *tokens)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, "%s/ipam", state_dir);
	r = directory_list(path, &names);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		if (text_ends_with(names.items[i], RECORD_SUFFIX)) {
			*strrchr(names.items[i], '.') = '\0';
			r = strv_add(tokens, names.items[i]);
		}
	return r == -ENOENT ? 0 : r;
}

int debt_load(const char *state_dir, const char *token, struct debt *ret, struct error *error)
{
	CLEANUP(json_free) struct json *json = NULL;
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, PATH_FORMAT, state_dir, token);
	r = record_read(path, DEBT_VERSION, &json, error);
	if (r == 0) {
		r = debt_from_json(json, ret);
		if (r < 0)
			error_errno(error, r, "a field cannot be read");
	}
	if (r != -EBADMSG && r != -EINVAL)
		return r;
	record_set_aside(path);
	return error_prefix(
		error, -EBADMSG,
		"%s is damaged and has been set aside, so its address must be freed by hand", path);
}
