/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/control/control_request.h"

#include <limits.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

#include "vfplug.h"

static const char *const command_names[CONTROL_OTHER] = {
	[CONTROL_STATUS] = "status",	      [CONTROL_ATTACH] = "attach",
	[CONTROL_DETACH] = "detach",	      [CONTROL_EXPLAIN] = "explain",
	[CONTROL_RELOAD] = "reload",	      [CONTROL_REPAIR] = "repair",
	[CONTROL_CORDON] = "cordon",	      [CONTROL_UNCORDON] = "uncordon",
	[CONTROL_PREVIEW] = "preview-reload", [CONTROL_REPORT] = "report",
	[CONTROL_LOG_LEVEL] = "log-level",
};

int control_read_text(const struct json *object, const char *key, bool required, const char **ret,
		      struct error *error)
{
	const struct json *value = json_get(object, key);
	const char *text = json_text(value);

	if (!value && !required)
		return 0;
	if (!text || !text[0])
		return error_set(error, -EINVAL, "\"%s\" must be a string that is not empty", key);
	*ret = text;
	return 0;
}

int control_labels_error(int code, const char *key, struct error *error)
{
	if (code == -E2BIG)
		return error_set(error, code, "\"%s\" is past the limit of %u entries", key,
				 LABELS_MAX);
	if (code == -EINVAL)
		return error_set(error, code, "\"%s\" must be an object of strings", key);
	return code < 0 ? error_no_memory(error) : 0;
}

static int read_subject(struct control_request *request, struct error *error)
{
	const struct json *json = request->json;
	int r = control_read_text(json, "namespace", false, &request->namespace, error);

	if (r == 0 && strchr(request->namespace, '/'))
		return error_set(error, -EINVAL, "a namespace must not hold a '/'");
	if (r == 0)
		r = control_labels_error(json_to_labels(json_get(json, "labels"), &request->labels),
					 "labels", error);
	if (r == 0)
		r = control_labels_error(
			json_to_labels(json_get(json, "annotations"), &request->annotations),
			"annotations", error);
	return r;
}

static int read_attach(struct control_request *request, struct error *error)
{
	int r = control_read_text(request->json, "name", true, &request->name, error);

	if (r == 0)
		r = control_read_text(request->json, "netns", true, &request->netns, error);
	if (r < 0)
		return r;
	if (strchr(request->name, '/'))
		return error_set(error, -EINVAL,
				 "a name must not hold a '/'; the namespace is given apart");
	if (request->netns[0] != '/' || strlen(request->netns) >= PATH_MAX)
		return error_set(error, -EINVAL, "\"netns\" must be an absolute path");
	return read_subject(request, error);
}

static int read_explain(struct control_request *request, struct error *error)
{
	const int r = control_read_text(request->json, "cpus", false, &request->cpus, error);

	return r < 0 ? r : read_subject(request, error);
}

static int read_fields(struct control_request *request, struct error *error)
{
	const struct json *json = request->json;

	switch (request->command) {
	case CONTROL_STATUS:
		return control_read_text(json, "workload", false, &request->name, error);
	case CONTROL_ATTACH:
		return read_attach(request, error);
	case CONTROL_DETACH:
		request->all = json_is_true(json_get(json, "all"));
		if (request->all && json_get(json, "name"))
			return error_set(error, -EINVAL, "give either \"name\" or \"all\"");
		return control_read_text(json, "name", !request->all, &request->name, error);
	case CONTROL_EXPLAIN:
		return read_explain(request, error);
	case CONTROL_REPAIR:
		return control_read_text(json, "device", false, &request->target, error);
	case CONTROL_CORDON:
	case CONTROL_UNCORDON:
		return control_read_text(json, "target", true, &request->target, error);
	case CONTROL_LOG_LEVEL:
		return control_read_text(json, "level", false, &request->level, error);
	default:
		return 0;
	}
}

int control_request_parse(const char *line, size_t length, struct control_request *request,
			  struct error *error)
{
	uint32_t version;
	int r = json_parse(line, length, &request->json, error);

	if (r < 0)
		return r;
	if (json_to_u32(json_get(request->json, "version"), &version) < 0 ||
	    version != VFPLUG_PROTOCOL_VERSION)
		return error_set(error, -EPROTONOSUPPORT, "the request must have \"version\": %d",
				 VFPLUG_PROTOCOL_VERSION);
	r = control_read_text(request->json, "command", true, &request->command_name, error);
	if (r < 0)
		return r;
	request->namespace = VFPLUG_LOCAL_NAMESPACE;
	while (request->command < CONTROL_OTHER &&
	       !text_equal(request->command_name, command_names[request->command]))
		request->command++;
	return read_fields(request, error);
}

void control_request_clear(struct control_request *request)
{
	json_free(&request->json);
	labels_clear(&request->labels);
	labels_clear(&request->annotations);
}
