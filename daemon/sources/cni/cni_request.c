/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/cni/cni_request.h"

#include <ctype.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "sources/control/control_request.h"

#include "vfplug.h"

#define VALID_KEY "cni.dev/valid-attachments"

static int read_verb(const struct json *message, enum cni_verb *ret, struct error *error)
{
	static const char *const names[CNI_VERB_COUNT] = { "ADD", "DEL", "CHECK", "GC", "STATUS" };

	for (enum cni_verb verb = 0; verb < CNI_VERB_COUNT; verb++)
		if (text_equal(json_get_text(message, "verb") ?: "", names[verb])) {
			*ret = verb;
			return 0;
		}
	return error_set(error, -EINVAL, "verb must be ADD, DEL, CHECK, GC or STATUS");
}

/* The specification has one rule for a network's name and a container's id. */
static int read_name(const struct json *object, const char *key, const char **ret,
		     struct error *error)
{
	const char *name = json_get_text(object, key) ?: "";
	bool valid = isalnum((unsigned char)name[0]) && strlen(name) < OWNER_TEXT_SIZE;

	for (const char *at = name; valid && *at; at++)
		valid = isalnum((unsigned char)*at) || strchr("_.-", *at);
	if (!valid)
		return error_set(
			error, -EINVAL,
			"%s must be up to %d letters, digits, '_', '.' and '-', starting with a letter or digit",
			key, OWNER_TEXT_SIZE - 1);
	*ret = name;
	return 0;
}

static int read_attachment(const struct json *message, struct cni_request *request,
			   struct error *error)
{
	int r = read_name(message, "container_id", &request->container_id, error);

	if (r == 0)
		r = control_read_text(message, "ifname", true, &request->ifname, error);
	if (r == 0 && !link_name_is_valid(request->ifname))
		r = error_set(
			error, -EINVAL,
			"CNI_IFNAME must be up to 15 bytes, without spaces, '/', ':' or '%%'");
	if (r == 0)
		r = control_read_text(message, "netns", request->verb != CNI_DEL, &request->netns,
				      error);
	if (r == 0 && request->verb != CNI_DEL && request->netns[0] != '/')
		r = error_set(error, -EINVAL, "CNI_NETNS must be an absolute path");
	if (r == 0)
		TEXT_FORMAT(request->key.text, "%s/%s", request->network, request->ifname);
	return r;
}

/* Multus repeats the runtime's arguments after its own, so the first of a key counts. */
static int read_args(const char *text, struct labels *args)
{
	static const char *const keys[] = { "K8S_POD_NAMESPACE", "K8S_POD_NAME", "K8S_POD_UID",
					    "MAC", "IP" };
	CLEANUP(pointer_free) char *copy = strdup(text);
	char *rest = copy, *value;
	int r = copy ? 0 : -ENOMEM;

	while (r == 0 && (value = strsep(&rest, ";"))) {
		const char *key = strsep(&value, "=");

		for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
			if (value && value[0] && text_equal(key, keys[i]) && !labels_get(args, key))
				r = labels_set(args, key, value);
	}
	return r;
}

static int split_list(const char *text, struct strv *words, struct error *error)
{
	CLEANUP(pointer_free) char *copy = strdup(text);
	char *rest = copy, *word;

	while ((word = strsep(&rest, ", \t\r\n"))) {
		if (word[0] && words->count == VFPLUG_INTERFACES_MAX)
			return error_set(error, -E2BIG, "it lists more than %u",
					 VFPLUG_INTERFACES_MAX);
		if (word[0] && strv_add(words, word) < 0)
			return error_no_memory(error);
	}
	return copy ? 0 : error_no_memory(error);
}

static int read_annotations(struct cni_request *request, struct error *error)
{
	const struct json *all = json_get(json_get(request->config, "runtimeConfig"),
					  "io.kubernetes.cri.pod-annotations");
	const char *names = json_get_text(all, VFPLUG_POLICIES_ANNOTATION);
	int r = json_to_labels(all, &request->annotations);

	if (r < 0)
		return control_labels_error(r, "io.kubernetes.cri.pod-annotations", error);
	r = names && request->previous ? split_list(names, &request->named.of_pod, error) : 0;
	return r < 0 ? error_prefix(error, r, "annotation " VFPLUG_POLICIES_ANNOTATION) : 0;
}

/* By the conventions, a capability goes before `args`, and those before CNI_ARGS. */
static int add_wish(struct cni_request *request, const char *key, const char *capability,
		    const char *argument, struct error *error)
{
	CLEANUP(strv_clear) struct strv words = { 0 };
	const struct json *config = request->config;
	const struct json *value =
		json_get(json_get(config, "runtimeConfig"), capability)
			?: json_get(json_get(json_get(config, "args"), "cni"), capability);
	const char *text = labels_get(&request->args, argument);
	int r;

	if (value)
		json_add_shared(request->entry, key, value);
	if (value || !text)
		return 0;
	if (!text_equal(key, "ips")) {
		json_add_text(request->entry, key, text);
		return 0;
	}
	r = split_list(text, &words, error);
	json_add_strv(request->entry, key, &words);
	return r < 0 ? error_prefix(error, r, "IP in CNI_ARGS") : 0;
}

/* A slot of vfplug's own stands for no particular device, and never has a colon. */
static int check_device(const struct json *config, struct error *error)
{
	const char *id = json_get_text(config, "deviceID")
				 ?: json_get_text(json_get(config, "runtimeConfig"), "deviceID");

	if (!id || !strchr(id, ':'))
		return 0;
	return error_set(
		error, -EINVAL,
		"deviceID \"%.64s\" comes from another device plugin, but vfplug chooses the device itself; have sources.kubelet serve the resource, or remove the attachment's resourceName",
		id);
}

/* A chained call's wishes are for the primary interface. */
static int read_wishes(struct cni_request *request, struct error *error)
{
	int r = check_device(request->config, error);

	if (r == 0 && !request->named.policy)
		r = error_set(error, -EINVAL, "a call that is not chained must name a policy");
	request->named.entry = request->entry = json_new_object();
	json_add_text(request->entry, "interface", request->ifname);
	if (r == 0)
		r = add_wish(request, "mac", "mac", "MAC", error);
	if (r == 0)
		r = add_wish(request, "ips", "ips", "IP", error);
	if (r == 0)
		r = add_wish(request, "infiniband-guid", "infinibandGUID", "", error);
	return r == 0 && !json_is_complete(request->entry) ? error_no_memory(error) : r;
}

static int read_pod(const struct json *message, struct cni_request *request, struct error *error)
{
	const struct labels *args = &request->args;
	int r;

	if (read_args(json_get_text(message, "args") ?: "", &request->args) < 0)
		return error_no_memory(error);
	request->namespace = labels_get(args, "K8S_POD_NAMESPACE") ?: VFPLUG_LOCAL_NAMESPACE;
	request->name = labels_get(args, "K8S_POD_NAME") ?: request->container_id;
	request->pod_uid = labels_get(args, "K8S_POD_UID");
	r = read_annotations(request, error);
	return r < 0 || request->previous ? r : read_wishes(request, error);
}

/* An entry that was misread would cost a running pod its interface. */
static int check_valid_list(const struct json *list, struct error *error)
{
	bool valid = !list || json_is_array(list);

	for (size_t i = 0; i < json_length(list); i++)
		valid &= json_get_text(json_at(list, i), "containerID") &&
			 json_get_text(json_at(list, i), "ifname");
	return valid ? 0
		     : error_set(error, -EINVAL,
				 VALID_KEY
				 " must be an array of objects with containerID and ifname");
}

int cni_request_parse(const struct json *message, struct cni_request *request, struct error *error)
{
	const struct json *config = request->config = json_get(message, "config");
	int r = read_verb(message, &request->verb, error);

	if (r == 0)
		r = read_name(config, "name", &request->network, error);
	if (r == 0)
		r = control_read_text(config, "cniVersion", true, &request->version, error);
	if (r == 0 && request->verb == CNI_GC)
		return check_valid_list(json_get(config, VALID_KEY), error);
	if (r == 0 && request->verb != CNI_DEL)
		r = control_read_text(config, "policy", false, &request->named.policy, error);
	if (r < 0 || request->verb == CNI_STATUS)
		return r;
	if (json_is_object(json_get(config, "prevResult")))
		request->previous = json_get(config, "prevResult");
	r = read_attachment(message, request, error);
	return r == 0 && request->verb != CNI_DEL ? read_pod(message, request, error) : r;
}

void cni_request_clear(struct cni_request *request)
{
	labels_clear(&request->args);
	labels_clear(&request->annotations);
	strv_clear(&request->named.of_pod);
	json_free(&request->entry);
}

/* Go writes an empty list as null. Without the key, the runtime has not said what is valid. */
static bool has_valid_list(const struct json *config)
{
	for (struct json_member member = { 0 }; json_next(config, &member);)
		if (text_equal(member.key, VALID_KEY))
			return true;
	return false;
}

bool cni_request_omits(const struct cni_request *request, const char *container_id, const char *key)
{
	const struct json *list = json_get(request->config, VALID_KEY);
	const char *ifname = text_after(text_after(key, request->network) ?: "", "/");

	for (size_t i = 0; ifname && i < json_length(list); i++)
		if (text_equal(json_get_text(json_at(list, i), "containerID"), container_id) &&
		    text_equal(json_get_text(json_at(list, i), "ifname"), ifname))
			return false;
	return ifname && has_valid_list(request->config);
}
