/* SPDX-License-Identifier: Apache-2.0 */
#include "oci.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "vfplug.h"

#define PODMAN_ID_LENGTH 64

static bool is_alphanumeric(const char *text)
{
	while (isalnum((unsigned char)*text))
		text++;
	return *text == '\0';
}

static int parse(const char *text, size_t length, const char *noun, struct oci_state *ret,
		 struct error *error)
{
	struct oci_state state = { 0 };
	struct json_span manager, receipt;
	const int r = json_span_parse(text, length, &state.whole);

	if (r == -ELOOP)
		return error_set(error, r, "the %s on stdin is over the limit of %d levels", noun,
				 JSON_SPAN_DEPTH_MAX);
	if (r < 0 || !json_span_is_object(state.whole))
		return error_set(error, -EBADMSG, "the %s on stdin is not one JSON object", noun);

	state.annotations = json_span_get(state.whole, "annotations");
	manager = json_span_get(state.annotations, "io.container.manager");
	state.in_kubernetes =
		json_span_equals(manager, "cri-o") ||
		json_span_get(state.annotations, "io.kubernetes.cri.container-type").start;
	state.from_podman = json_span_equals(manager, "libpod");
	receipt = json_span_get(state.annotations, VFPLUG_RECEIPT_ANNOTATION);
	state.has_receipt = json_span_is_string(receipt) && !json_span_equals(receipt, "");
	*ret = state;
	return 0;
}

/* Takes the id from a path that ends in `before`, an id and `after`. */
static bool take_id(const char *path, const char *before, const char *after, char *id)
{
	const size_t length = strlen(path), tail = PODMAN_ID_LENGTH + strlen(after);
	const char *start;

	if (length < strlen(before) + tail)
		return false;
	start = path + length - tail;
	if (memcmp(start - strlen(before), before, strlen(before)) != 0 ||
	    strspn(start, "0123456789abcdef") != PODMAN_ID_LENGTH ||
	    strcmp(start + PODMAN_ID_LENGTH, after) != 0)
		return false;
	memcpy(id, start, PODMAN_ID_LENGTH);
	id[PODMAN_ID_LENGTH] = '\0';
	return true;
}

static bool take_bundle_id(const char *bundle, char *id)
{
	return take_id(bundle, "/", "/userdata", id);
}

int oci_state_parse(const char *text, size_t length, struct oci_state *ret, struct error *error)
{
	const int r = parse(text, length, "state", ret, error);
	char bundle_id[PODMAN_ID_LENGTH + 1];

	if (r < 0)
		return r;
	if (!json_span_copy(json_span_get(ret->whole, "id"), ret->id, sizeof(ret->id)) ||
	    !is_alphanumeric(ret->id))
		ret->id[0] = '\0';
	if (!json_span_copy(json_span_get(ret->whole, "bundle"), ret->bundle,
			    sizeof(ret->bundle)) ||
	    !take_bundle_id(ret->bundle, bundle_id) || strcmp(bundle_id, ret->id) != 0)
		ret->bundle[0] = '\0';
	ret->stopped = json_span_equals(json_span_get(ret->whole, "status"), "stopped");
	return 0;
}

int oci_spec_parse(const char *text, size_t length, const char *directory, struct oci_state *ret,
		   struct error *error)
{
	const int r = parse(text, length, "spec", ret, error);
	char cgroup[PATH_MAX];

	if (r < 0)
		return r;
	if (take_bundle_id(directory, ret->id)) {
		snprintf(ret->bundle, sizeof(ret->bundle), "%s", directory);
		return 0;
	}
	/* Older versions of podman do not run the hook in the bundle. */
	if (json_span_copy(json_span_get(json_span_get(ret->whole, "linux"), "cgroupsPath"), cgroup,
			   sizeof(cgroup)) &&
	    !take_id(cgroup, ":libpod:", "", ret->id))
		take_id(cgroup, "/libpod-", "", ret->id);
	return 0;
}
