/* SPDX-License-Identifier: Apache-2.0 */
#include "oci.h"

#include <ctype.h>
#include <errno.h>

#include "cause.h"

static bool is_alphanumeric(const char *text)
{
	while (isalnum((unsigned char)*text))
		text++;
	return *text == '\0';
}

int oci_state_parse(const char *text, size_t length, struct oci_state *ret, struct cause *cause)
{
	struct oci_state state = { 0 };
	struct slice manager;
	const int r = slice_parse(text, length, &state.whole);

	if (r == -ELOOP)
		return cause_set(cause, r, "the state on stdin is over the limit of %d levels",
				 SLICE_DEPTH_MAX);
	if (r < 0 || !slice_is_object(state.whole))
		return cause_set(cause, -EBADMSG, "the state on stdin is not one JSON object");

	if (!slice_copy(slice_get(state.whole, "id"), state.id, sizeof(state.id)) ||
	    !is_alphanumeric(state.id))
		state.id[0] = '\0';
	state.stopped = slice_equals(slice_get(state.whole, "status"), "stopped");
	state.annotations = slice_get(state.whole, "annotations");
	manager = slice_get(state.annotations, "io.container.manager");
	state.in_kubernetes =
		slice_equals(manager, "cri-o") ||
		slice_get(state.annotations, "io.kubernetes.cri.container-type").start;
	state.from_podman = slice_equals(manager, "libpod");
	*ret = state;
	return 0;
}
