/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the input as each thing that the hook reads: a state, a spec, Docker's response,
 * podman's events and the daemon's answer. Whatever the hook would then send must parse in the
 * daemon. */
#include <string.h>
#include <sys/mman.h>

#include "base/json.h"
#include "base/error.h"
#include "docker.h"
#include "exchange.h"
#include "fallback.h"
#include "container_info.h"
#include "oci.h"
#include "podman.h"

#include "fuzz.h"

static void check_line(const struct exchange_request *request, const char *key)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	CLEANUP(json_free) struct json *json = NULL;
	struct error error;

	if (exchange_format(request, &line, &error) < 0)
		return;
	if (strchr(line.data, '\n') != line.data + line.length - 1 ||
	    json_parse(line.data, line.length - 1, &json, NULL) < 0 ||
	    !json_is_object(json_get(json, key)))
		abort();
}

static void check_request(struct json_span state, const struct container_info *info,
			  const char *problem)
{
	check_line(&(struct exchange_request){ .engine = "runc",
					       .stage = "createRuntime",
					       .state = state,
					       .info = info,
					       .labels_error = problem },
		   "state");
}

static void read_as_spec(const char *text, size_t size)
{
	const struct container_info none = { 0 };
	struct oci_state spec;
	struct error error;

	if (oci_spec_parse(text, size, "/", &spec, &error) < 0)
		return;
	if (spec.id[strspn(spec.id, "0123456789abcdef")])
		abort();
	check_line(&(struct exchange_request){ .engine = "podman",
					       .stage = "precreate",
					       .spec = spec.whole,
					       .id = spec.id,
					       .info = &none },
		   "spec");
}

static void read_as_state(const char *text, size_t size)
{
	CLEANUP(fallback_clear) struct fallback fallback = { 0 };
	const struct container_info none = { 0 };
	struct oci_state state;
	struct error error;
	char key[8];

	if (oci_state_parse(text, size, &state, &error) < 0)
		return;
	buffer_add_text(&fallback.keys, "net\nexample.com/tier\n");
	json_span_copy(fallback_required_key(&fallback, state.annotations), key, sizeof(key));
	check_request(state.whole, &none, NULL);
}

static void read_as_engine_output(const char *text, size_t size)
{
	CLEANUP(container_info_clear) struct container_info info = { 0 };
	const struct json_span state = { "{}", 2 }, event = podman_find_event(text, size, "ab");
	struct error error;
	int r = docker_parse_response(text, size, "ab", &info, &error);

	check_request(state, &info, r < 0 ? error.message : NULL);
	r = container_info_set(&info, json_span_get(event, "Attributes"),
			       json_span_get(event, "Name"), &error);
	check_request(state, &info, r < 0 ? error.message : NULL);
}

static void read_as_answer(const char *text, size_t size)
{
	CLEANUP(fd_close) int fd = memfd_create("answer", MFD_CLOEXEC);
	CLEANUP(buffer_clear) struct buffer spec = { 0 };
	struct error error = { "" };
	struct json_span parsed;

	if (fd < 0 || pwrite(fd, text, size, 0) != (ssize_t)size)
		abort();
	if (exchange_receive(fd, UINT64_MAX, &spec, &error) != EXCHANGE_ACCEPTED &&
	    !error.message[0])
		abort();
	if (spec.length > 0 &&
	    (json_span_parse(spec.data, spec.length, &parsed) < 0 || !json_span_is_object(parsed)))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = size > 0 ? (const char *)data : "";

	read_as_state(text, size);
	read_as_spec(text, size);
	read_as_engine_output(text, size);
	read_as_answer(text, size);
	return 0;
}
