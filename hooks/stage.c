/* SPDX-License-Identifier: Apache-2.0 */
#include "stage.h"

#include <errno.h>
#include <string.h>

#include "cause.h"
#include "docker.h"
#include "exchange.h"
#include "hints.h"
#include "invocation.h"
#include "listing.h"
#include "memo.h"
#include "oci.h"
#include "podman.h"
#include "vfplug.h"

#define ANSWER_TIMEOUT_MSEC 2000

static void load_hints(const struct invocation *invocation, struct hints *hints)
{
	/* The default state directory belongs to the daemon of the default runtime directory. */
	const bool is_default = strcmp(invocation->runtime_dir, VFPLUG_RUNTIME_DIR) == 0;
	const int r =
		hints_load(hints, invocation->runtime_dir, is_default ? VFPLUG_STATE_DIR : NULL);

	if (r < 0)
		cause_report("warning: cannot read the file " VFPLUG_LABEL_KEYS_FILE ": %s",
			     strerror(-r));
}

/* Leaves the listing empty where there is no engine to ask. */
static int look_up(const struct invocation *invocation, const struct oci_state *state,
		   struct listing *listing, struct cause *cause)
{
	if (state->in_kubernetes ||
	    (!state->from_podman && strcmp(invocation->engine, "docker") != 0))
		return 0;
	if (!state->id[0])
		return cause_set(cause, -EINVAL,
				 "the container's id is missing, or not letters and digits");
	if (state->from_podman)
		return podman_look_up(invocation->podman, state->id,
				      invocation->lookup_timeout_msec, listing, cause);
	return docker_look_up(invocation->docker_socket, state->id, invocation->lookup_timeout_msec,
			      listing, cause);
}

/* The request borrows the listing, and the cause of a failure. */
static void add_listing(const struct invocation *invocation, const struct oci_state *state,
			struct listing *listing, struct exchange_request *request,
			struct cause *cause)
{
	if (look_up(invocation, state, listing, cause) == 0)
		return;
	cause_report("warning: going on without the container's labels: %s", cause->text);
	request->labels_error = cause->text;
}

static enum exchange_outcome ask(const struct invocation *invocation,
				 const struct exchange_request *request, struct bytes *spec,
				 struct cause *cause)
{
	CLEANUP(bytes_clear) struct bytes line = { 0 };
	enum exchange_outcome outcome;

	/* A spec holds the whole environment. Its size must not stop a container that wants
	 * nothing. */
	if (exchange_format(request, &line, cause) < 0)
		return spec ? EXCHANGE_UNANSWERED : EXCHANGE_REFUSED;
	outcome = exchange_run(invocation->runtime_dir, &line, ANSWER_TIMEOUT_MSEC, spec, cause);
	if (outcome == EXCHANGE_UNANSWERED || outcome == EXCHANGE_ABANDONED)
		cause_write(cause, "no answer from vfplugd at %s/" VFPLUG_CONTROL_SOCKET ": %s",
			    invocation->runtime_dir, cause->text);
	return outcome;
}

static bool may_start_unanswered(const struct oci_state *state, const struct hints *hints,
				 const struct listing *listing, const struct cause *cause)
{
	struct slice key = hints_required_key(hints, listing_labels(listing));
	char text[512];

	if (!key.start && !state->in_kubernetes)
		key = hints_required_key(hints, state->annotations);
	if (!key.start)
		return true;
	slice_copy(key, text, sizeof(text));
	cause_refuse("%s; the container has the label '%s', so it may need interfaces", cause->text,
		     text);
	return false;
}

bool stage_precreate(const struct invocation *invocation, const struct oci_state *spec,
		     struct bytes *edited)
{
	CLEANUP(hints_clear) struct hints hints = { 0 };
	CLEANUP(listing_clear) struct listing listing = { 0 };
	struct exchange_request request = {
		.engine = invocation->engine,
		.stage = invocation_stage_name(INVOCATION_PRECREATE),
		.spec = spec->whole,
		.id = spec->id,
		.listing = &listing,
	};
	struct cause lookup_cause, cause;
	enum exchange_outcome outcome;

	/* NRI does this for a pod's containers. */
	if (spec->in_kubernetes)
		return true;
	load_hints(invocation, &hints);
	if (hints.local_policies)
		add_listing(invocation, spec, &listing, &request, &lookup_cause);
	memo_leave(spec->bundle, &listing);

	outcome = ask(invocation, &request, edited, &cause);
	if (outcome == EXCHANGE_ACCEPTED)
		return true;
	bytes_clear(edited);
	if (outcome == EXCHANGE_UNANSWERED)
		return may_start_unanswered(spec, &hints, &listing, &cause);
	cause_refuse("%s", cause.text);
	return false;
}

bool stage_create_runtime(const struct invocation *invocation, const struct oci_state *state)
{
	CLEANUP(hints_clear) struct hints hints = { 0 };
	CLEANUP(listing_clear) struct listing listing = { 0 };
	struct exchange_request request = {
		.engine = invocation->engine,
		.stage = invocation_stage_name(INVOCATION_CREATE_RUNTIME),
		.state = state->whole,
		.listing = &listing,
	};
	struct cause lookup_cause, cause;
	enum exchange_outcome outcome;

	load_hints(invocation, &hints);
	if (hints.local_policies && !(state->from_podman && memo_take(state->bundle, &listing)))
		add_listing(invocation, state, &listing, &request, &lookup_cause);

	outcome = ask(invocation, &request, NULL, &cause);
	if (outcome == EXCHANGE_ACCEPTED)
		return true;
	if (outcome == EXCHANGE_REFUSED) {
		cause_refuse("%s", cause.text);
		return false;
	}
	/* Through NRI, the daemon gives this hook only to containers that must wait. */
	if (outcome == EXCHANGE_ABANDONED || strcmp(invocation->engine, "nri") == 0) {
		cause_refuse("%s; the container's interfaces may not be ready", cause.text);
		return false;
	}
	/* It has the nodes of devices that nobody now holds for it. */
	if (state->has_receipt && !state->in_kubernetes) {
		cause_refuse(
			"%s; the devices that were reserved for the container are not attached",
			cause.text);
		return false;
	}
	/* Under Docker the hook is there only if the user has asked for it. */
	if (request.labels_error && strcmp(invocation->engine, "docker") == 0) {
		cause_refuse("%s; the container may need interfaces", cause.text);
		return false;
	}
	return may_start_unanswered(state, &hints, &listing, &cause);
}

void stage_poststop(const struct invocation *invocation, const struct oci_state *state)
{
	const struct listing none = { 0 };
	const struct exchange_request request = {
		.engine = invocation->engine,
		.stage = invocation_stage_name(INVOCATION_POSTSTOP),
		.state = state->whole,
		.listing = &none,
	};
	struct cause cause;
	const enum exchange_outcome outcome = ask(invocation, &request, NULL, &cause);

	/* A daemon that is down finds out by itself that the container has gone. */
	if (outcome == EXCHANGE_REFUSED || outcome == EXCHANGE_ABANDONED)
		cause_report("warning: %s", cause.text);
}
