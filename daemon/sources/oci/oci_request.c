/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/oci/oci_request.h"

#include <limits.h>

#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "sources/control/control_request.h"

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
	return control_labels_error(r, key, error);
}

/* `holder` is the state or the spec. */
static int read_container(const struct json *json, struct oci_request *request,
			  const struct json *holder, struct error *error)
{
	const int r = read_engine_labels(holder, "annotations", &request->annotations, error);

	request->name = json_get_text(json, "name");
	request->labels_error = json_get_text(json, "labels_error");
	return r < 0 ? r : read_engine_labels(json, "labels", &request->labels, error);
}

static int read_precreate(const struct json *json, struct oci_request *request, struct error *error)
{
	const int r = control_read_text(json, "id", false, &request->id, error);

	if (r < 0)
		return r;
	request->spec = json_get(json, "spec");
	if (!json_is_object(request->spec))
		return error_set(error, -EINVAL, "\"spec\" must be an object");
	return read_container(json, request, request->spec, error);
}

int oci_request_parse(const struct json *json, struct oci_request *request, struct error *error)
{
	const struct json *state = json_get(json, "state");
	const char *stage = NULL;
	uint64_t pid = 0;
	int r = control_read_text(json, "engine", true, &request->engine, error);

	if (r == 0)
		r = control_read_text(json, "stage", true, &stage, error);
	if (r == 0 && text_equal(stage, "precreate"))
		return read_precreate(json, request, error);
	if (r == 0)
		r = control_read_text(state, "id", true, &request->id, error);
	if (r != 0)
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
	return read_container(json, request, state, error);
}

void oci_request_clear(struct oci_request *request)
{
	labels_clear(&request->labels);
	labels_clear(&request->annotations);
}
