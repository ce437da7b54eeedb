/* SPDX-License-Identifier: Apache-2.0 */
#include "oci.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cause.h"
#include "vfplug.h"

#define PODMAN_ID_LENGTH 64

static bool is_alphanumeric(const char *text)
{
	while (isalnum((unsigned char)*text))
		text++;
	return *text == '\0';
}

static int parse(const char *text, size_t length, const char *noun, struct oci_state *ret,
		 struct cause *cause)
{
	struct oci_state state = { 0 };
	struct slice manager, receipt;
	const int r = slice_parse(text, length, &state.whole);

	if (r == -ELOOP)
		return cause_set(cause, r, "the %s on stdin is over the limit of %d levels", noun,
				 SLICE_DEPTH_MAX);
	if (r < 0 || !slice_is_object(state.whole))
		return cause_set(cause, -EBADMSG, "the %s on stdin is not one JSON object", noun);

	state.annotations = slice_get(state.whole, "annotations");
	manager = slice_get(state.annotations, "io.container.manager");
	state.in_kubernetes =
		slice_equals(manager, "cri-o") ||
		slice_get(state.annotations, "io.kubernetes.cri.container-type").start;
	state.from_podman = slice_equals(manager, "libpod");
	receipt = slice_get(state.annotations, VFPLUG_RECEIPT_ANNOTATION);
	state.has_receipt = slice_is_string(receipt) && !slice_equals(receipt, "");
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

int oci_state_parse(const char *text, size_t length, struct oci_state *ret, struct cause *cause)
{
	const int r = parse(text, length, "state", ret, cause);
	char bundle_id[PODMAN_ID_LENGTH + 1];

	if (r < 0)
		return r;
	if (!slice_copy(slice_get(ret->whole, "id"), ret->id, sizeof(ret->id)) ||
	    !is_alphanumeric(ret->id))
		ret->id[0] = '\0';
	if (!slice_copy(slice_get(ret->whole, "bundle"), ret->bundle, sizeof(ret->bundle)) ||
	    !take_bundle_id(ret->bundle, bundle_id) || strcmp(bundle_id, ret->id) != 0)
		ret->bundle[0] = '\0';
	ret->stopped = slice_equals(slice_get(ret->whole, "status"), "stopped");
	return 0;
}

int oci_spec_parse(const char *text, size_t length, const char *directory, struct oci_state *ret,
		   struct cause *cause)
{
	const int r = parse(text, length, "spec", ret, cause);
	char cgroup[PATH_MAX];

	if (r < 0)
		return r;
	if (take_bundle_id(directory, ret->id)) {
		snprintf(ret->bundle, sizeof(ret->bundle), "%s", directory);
		return 0;
	}
	/* Older versions of podman do not run the hook in the bundle. */
	if (slice_copy(slice_get(slice_get(ret->whole, "linux"), "cgroupsPath"), cgroup,
		       sizeof(cgroup)) &&
	    !take_id(cgroup, ":libpod:", "", ret->id))
		take_id(cgroup, "/libpod-", "", ret->id);
	return 0;
}
