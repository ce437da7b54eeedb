/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the input as each thing that the hook reads: a state, Docker's response, podman's events
 * and the daemon's answer. Whatever the hook would then send must parse in the daemon. */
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

static void check_request(struct slice state, const struct listing *listing, const char *problem)
{
	const struct exchange_request request = { "runc", "createRuntime", state, listing,
						  problem };
	CLEANUP(bytes_clear) struct bytes line = { 0 };
	CLEANUP(json_free) struct json *json = NULL;
	struct cause cause;

	if (exchange_format(&request, &line, &cause) < 0)
		return;
	if (strchr(line.data, '\n') != line.data + line.length - 1 ||
	    json_parse(line.data, line.length - 1, &json, NULL) < 0 ||
	    !json_is_object(json_get(json, "state")))
		abort();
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
	struct cause cause = { "" };

	if (fd < 0 || pwrite(fd, text, size, 0) != (ssize_t)size)
		abort();
	if (exchange_receive(fd, UINT64_MAX, &cause) != EXCHANGE_ACCEPTED && !cause.text[0])
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = size > 0 ? (const char *)data : "";

	read_as_state(text, size);
	read_as_engine_output(text, size);
	read_as_answer(text, size);
	return 0;
}
