/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/control/control_request.h"

#include <limits.h>

#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"

#include "vfplug.h"

static const char *const command_names[CONTROL_COMMAND_COUNT] = {
	[CONTROL_STATUS] = "status",   [CONTROL_ATTACH] = "attach",	[CONTROL_DETACH] = "detach",
	[CONTROL_EXPLAIN] = "explain", [CONTROL_RELOAD] = "reload",	[CONTROL_REPAIR] = "repair",
	[CONTROL_CORDON] = "cordon",   [CONTROL_UNCORDON] = "uncordon", [CONTROL_HOOK] = "hook",
};

static int read_text(const struct json *object, const char *key, bool required, const char **ret,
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

static int refuse_labels(int code, const char *key, struct error *error)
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
	int r = read_text(json, "namespace", false, &request->namespace, error);

	if (r == 0 && strchr(request->namespace, '/'))
		return error_set(error, -EINVAL, "a namespace must not hold a '/'");
	if (r == 0)
		r = refuse_labels(json_to_labels(json_get(json, "labels"), &request->labels),
				  "labels", error);
	if (r == 0)
		r = refuse_labels(
			json_to_labels(json_get(json, "annotations"), &request->annotations),
			"annotations", error);
	return r;
}

static int read_attach(struct control_request *request, struct error *error)
{
	int r = read_text(request->json, "name", true, &request->name, error);

	if (r == 0)
		r = read_text(request->json, "netns", true, &request->netns, error);
	if (r < 0)
		return r;
	if (strchr(request->name, '/'))
		return error_set(error, -EINVAL,
				 "a name must not hold a '/'; the namespace is given apart");
	if (request->netns[0] != '/' || strlen(request->netns) >= PATH_MAX)
		return error_set(error, -EINVAL, "\"netns\" must be an absolute path");
	return read_subject(request, error);
}

/* An odd value must not stop a container that wants nothing of us, so it is passed over. */
static int read_engine_labels(const struct json *object, const char *key, struct labels *labels,
			      struct error *error)
{
	const struct json *map = json_get(object, key);
	int r = 0;

	for (struct json_member label = { 0 }; r == 0 && json_next(map, &label) && label.key;)
		if (label.count > LABELS_MAX)
			r = -E2BIG;
		else if (json_text(label.value))
			r = labels_set(labels, label.key, json_text(label.value));
	return refuse_labels(r, key, error);
}

/* `holder` is the state or the spec. */
static int read_container(struct control_request *request, const struct json *holder,
			  struct error *error)
{
	const int r = read_engine_labels(holder, "annotations", &request->annotations, error);

	request->name = json_get_text(request->json, "name");
	request->labels_error = json_get_text(request->json, "labels_error");
	return r < 0 ? r : read_engine_labels(request->json, "labels", &request->labels, error);
}

static int read_precreate(struct control_request *request, struct error *error)
{
	const int r = read_text(request->json, "id", false, &request->container_id, error);

	if (r < 0)
		return r;
	request->spec = json_get(request->json, "spec");
	if (!json_is_object(request->spec))
		return error_set(error, -EINVAL, "\"spec\" must be an object");
	return read_container(request, request->spec, error);
}

static int read_hook(struct control_request *request, struct error *error)
{
	const struct json *json = request->json, *state = json_get(json, "state");
	const char *stage = NULL;
	uint64_t pid = 0;
	int r = read_text(json, "engine", true, &request->engine, error);

	if (r == 0)
		r = read_text(json, "stage", true, &stage, error);
	if (r == 0 && text_equal(stage, "precreate"))
		return read_precreate(request, error);
	if (r == 0)
		r = read_text(state, "id", true, &request->container_id, error);
	if (r < 0)
		return r;
	request->bundle = json_get_text(state, "bundle");
	request->poststop = text_equal(stage, "poststop");
	if (request->poststop)
		return 0;
	if (!text_equal(stage, "createRuntime"))
		return error_set(error, -EINVAL,
				 "the stage must be precreate, createRuntime or poststop");
	if (json_to_u64(json_get(state, "pid"), INT_MAX, &pid) < 0 || pid == 0)
		return error_set(error, -EINVAL, "the container's state has no \"pid\"");
	request->pid = (pid_t)pid;
	return read_container(request, state, error);
}

static int read_explain(struct control_request *request, struct error *error)
{
	const int r = read_text(request->json, "cpus", false, &request->cpus, error);

	return r < 0 ? r : read_subject(request, error);
}

static int read_fields(struct control_request *request, struct error *error)
{
	const struct json *json = request->json;

	switch (request->command) {
	case CONTROL_ATTACH:
		return read_attach(request, error);
	case CONTROL_DETACH:
		request->all = json_is_true(json_get(json, "all"));
		if (request->all && json_get(json, "name"))
			return error_set(error, -EINVAL, "give either \"name\" or \"all\"");
		return read_text(json, "name", !request->all, &request->name, error);
	case CONTROL_EXPLAIN:
		return read_explain(request, error);
	case CONTROL_REPAIR:
		return read_text(json, "device", false, &request->target, error);
	case CONTROL_CORDON:
	case CONTROL_UNCORDON:
		return read_text(json, "target", true, &request->target, error);
	case CONTROL_HOOK:
		return read_hook(request, error);
	default:
		return 0;
	}
}

int control_request_parse(const char *line, size_t length, struct control_request *request,
			  struct error *error)
{
	const char *command = NULL;
	uint32_t version;
	int r = json_parse(line, length, &request->json, error);

	if (r < 0)
		return r;
	if (json_to_u32(json_get(request->json, "version"), &version) < 0 ||
	    version != VFPLUG_PROTOCOL_VERSION)
		return error_set(error, -EPROTONOSUPPORT, "the request must have \"version\": %d",
				 VFPLUG_PROTOCOL_VERSION);
	r = read_text(request->json, "command", true, &command, error);
	if (r < 0)
		return r;
	request->namespace = VFPLUG_LOCAL_NAMESPACE;
	for (enum control_command i = 0; i < CONTROL_COMMAND_COUNT; i++)
		if (text_equal(command, command_names[i])) {
			request->command = i;
			return read_fields(request, error);
		}
	return error_set(error, -EINVAL, "unknown command \"%.64s\"", command);
}

void control_request_clear(struct control_request *request)
{
	json_free(&request->json);
	labels_clear(&request->labels);
	labels_clear(&request->annotations);
}
