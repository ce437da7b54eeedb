/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the input as each thing that the hook reads: a state, a spec, Docker's response,
 * podman's events and the daemon's answer. Whatever the hook would then send must parse in the
 * daemon. */
#include <string.h>
#include <sys/mman.h>

#include "base/json.h"
#include "cause.h"
#include "docker.h"
#include "exchange.h"
#include "hints.h"
#include "listing.h"
#include "oci.h"
#include "podman.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_line(const struct exchange_request *request, const char *key)
{
	CLEANUP(bytes_clear) struct bytes line = { 0 };
	CLEANUP(json_free) struct json *json = NULL;
	struct cause cause;

	if (exchange_format(request, &line, &cause) < 0)
		return;
	if (strchr(line.data, '\n') != line.data + line.length - 1 ||
	    json_parse(line.data, line.length - 1, &json, NULL) < 0 ||
	    !json_is_object(json_get(json, key)))
		abort();
}

static void check_request(struct slice state, const struct listing *listing, const char *problem)
{
	check_line(&(struct exchange_request){ .engine = "runc",
					       .stage = "createRuntime",
					       .state = state,
					       .listing = listing,
					       .labels_error = problem },
		   "state");
}

static void read_as_spec(const char *text, size_t size)
{
	const struct listing none = { 0 };
	struct oci_state spec;
	struct cause cause;

	if (oci_spec_parse(text, size, "/", &spec, &cause) < 0)
		return;
	if (spec.id[strspn(spec.id, "0123456789abcdef")])
		abort();
	check_line(&(struct exchange_request){ .engine = "podman",
					       .stage = "precreate",
					       .spec = spec.whole,
					       .id = spec.id,
					       .listing = &none },
		   "spec");
}

static void read_as_state(const char *text, size_t size)
{
	CLEANUP(hints_clear) struct hints hints = { 0 };
	const struct listing none = { 0 };
	struct oci_state state;
	struct cause cause;
	char key[8];

	if (oci_state_parse(text, size, &state, &cause) < 0)
		return;
	bytes_add_text(&hints.keys, "net\nexample.com/tier\n");
	slice_copy(hints_required_key(&hints, state.annotations), key, sizeof(key));
	check_request(state.whole, &none, NULL);
}

static void read_as_engine_output(const char *text, size_t size)
{
	CLEANUP(listing_clear) struct listing listing = { 0 };
	const struct slice state = { "{}", 2 }, event = podman_find_event(text, size, "ab");
	struct cause cause;
	int r = docker_parse_response(text, size, "ab", &listing, &cause);

	check_request(state, &listing, r < 0 ? cause.text : NULL);
	r = listing_set(&listing, slice_get(event, "Attributes"), slice_get(event, "Name"), &cause);
	check_request(state, &listing, r < 0 ? cause.text : NULL);
}

static void read_as_answer(const char *text, size_t size)
{
	CLEANUP(fd_close) int fd = memfd_create("answer", MFD_CLOEXEC);
	CLEANUP(bytes_clear) struct bytes spec = { 0 };
	struct cause cause = { "" };
	struct slice parsed;

	if (fd < 0 || pwrite(fd, text, size, 0) != (ssize_t)size)
		abort();
	if (exchange_receive(fd, UINT64_MAX, &spec, &cause) != EXCHANGE_ACCEPTED && !cause.text[0])
		abort();
	if (spec.length > 0 &&
	    (slice_parse(spec.data, spec.length, &parsed) < 0 || !slice_is_object(parsed)))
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
