/* SPDX-License-Identifier: Apache-2.0 */
#include "podman.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "container_info.h"
#include "subprocess.h"

/* `podman inspect` and `podman ps` wait for the container's lock, which is held while hooks run.
 * The two commands used here do not take it. */

#define ID_SIZE 129

struct podman {
	const char *program;
	const char *environment[8];
	uint64_t timeout_msec;
	char pod_id[ID_SIZE]; /* of the container that was found; may be empty */
};

static const char *find_program(void)
{
	static const char *const places[] = { "/usr/local/bin/podman", "/usr/bin/podman",
					      "/bin/podman" };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (access(places[i], X_OK) == 0)
			return places[i];
	return "/usr/bin/podman";
}

/* A hook's environment is empty, or has the runtime's internals. Only what selects podman's
 * configuration is passed on. */
static void make_environment(struct podman *podman)
{
	static const char *const kept[] = {
		"HOME=", "CONTAINERS_CONF=", "CONTAINERS_CONF_OVERRIDE=", "CONTAINERS_STORAGE_CONF="
	};
	size_t count = 0;

	_Static_assert(ARRAY_SIZE(kept) + 2 <= ARRAY_SIZE(podman->environment), "no room");
	podman->environment[count++] =
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		for (char **entry = environ; entry && *entry; entry++)
			if (strncmp(*entry, kept[i], strlen(kept[i])) == 0) {
				podman->environment[count++] = *entry;
				break;
			}
}

struct json_span podman_find_event(const char *text, size_t length, const char *id)
{
	struct json_span found = { 0 };

	for (size_t done = 0; done < length;) {
		const char *line = text + done, *end = memchr(line, '\n', length - done);
		const size_t line_length = end ? (size_t)(end - line) : length - done;
		struct json_span event;

		if (json_span_parse(line, line_length, &event) == 0 &&
		    json_span_equals(json_span_get(event, "ID"), id))
			found = event;
		done += line_length + 1;
	}
	return found;
}

/* `type` is "container" or "pod". The event is borrowed from `output`. */
static int read_create_event(const struct podman *podman, const char *type, const char *id,
			     struct buffer *output, struct json_span *ret, struct error *error)
{
	char filter[ID_SIZE + 32];
	const char *const argv[] = { podman->program,
				     "events",
				     "--stream=false",
				     "--format=json",
				     "--filter=event=create",
				     filter,
				     NULL };
	int r;

	snprintf(filter, sizeof(filter), "--filter=%s=%s", type, id);
	r = subprocess_run(argv, podman->environment, podman->timeout_msec, output, error);
	if (r < 0)
		return r;
	*ret = podman_find_event(buffer_text(output), output->length, id);
	return ret->start ? 0 : error_set(error, -ENOENT, "the log has no create event for it");
}

/* Reads podman's database, so it also works when the event log is off, rotated or gone. */
static int look_up_spec(struct podman *podman, const char *id, struct container_info *info,
			struct error *error)
{
	const char *const argv[] = { podman->program, "generate", "spec", "--compact",
				     "--name=false",  id,	  NULL };
	CLEANUP(buffer_clear) struct buffer output = { 0 };
	struct json_span spec;
	const int r =
		subprocess_run(argv, podman->environment, podman->timeout_msec, &output, error);

	if (r < 0)
		return r;
	if (json_span_parse(buffer_text(&output), output.length, &spec) < 0 ||
	    !json_span_is_object(spec))
		return error_set(error, -EBADMSG, "its output is not a JSON object");
	json_span_copy(json_span_get(spec, "pod"), podman->pod_id, sizeof(podman->pod_id));
	return container_info_set(info, json_span_get(spec, "labels"), json_span_get(spec, "name"),
				  error);
}

/* The journal also has the containers of a podman that was given another --root. */
static int look_up_event(struct podman *podman, const char *id, struct container_info *info,
			 struct error *error)
{
	CLEANUP(buffer_clear) struct buffer output = { 0 };
	struct json_span event;
	const int r = read_create_event(podman, "container", id, &output, &event, error);

	if (r < 0)
		return r;
	json_span_copy(json_span_get(event, "PodID"), podman->pod_id, sizeof(podman->pod_id));
	return container_info_set(info, json_span_get(event, "Attributes"),
				  json_span_get(event, "Name"), error);
}

/* An infra container whose name nobody chose is called after the start of the pod's id. */
static void name_after_pod(const struct podman *podman, struct container_info *info)
{
	CLEANUP(buffer_clear) struct buffer output = { 0 };
	char name[CONTAINER_NAME_SIZE] = "";
	struct error ignored;
	struct json_span event;

	snprintf(name, sizeof(name), "%.12s-infra", podman->pod_id);
	if (!podman->pod_id[0] || strcmp(info->name, name) != 0)
		return;
	if (read_create_event(podman, "pod", podman->pod_id, &output, &event, &ignored) == 0 &&
	    json_span_copy(json_span_get(event, "Name"), name, sizeof(name)) && name[0])
		memcpy(info->name, name, sizeof(name));
}

int podman_look_up(const char *program, const char *id, uint64_t timeout_msec,
		   struct container_info *info, struct error *error)
{
	struct podman podman = { .program = program ? program : find_program(),
				 .timeout_msec = timeout_msec };
	struct error event_error;
	int r;

	make_environment(&podman);
	r = look_up_spec(&podman, id, info, error);
	if (r == -ENOEXEC)
		return r;
	if (r < 0 && look_up_event(&podman, id, info, &event_error) < 0)
		return error_set(error, r, "podman generate spec: %s; podman events: %s",
				 error->message, event_error.message);
	name_after_pod(&podman, info);
	return 0;
}
