/* SPDX-License-Identifier: Apache-2.0 */
#include "stage.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "docker.h"
#include "exchange.h"
#include "fallback.h"
#include "invocation.h"
#include "container_info.h"
#include "label_cache.h"
#include "oci.h"
#include "podman.h"
#include "report.h"
#include "vfplug.h"

#define ANSWER_TIMEOUT_MSEC 2000

static void load_fallback(const struct invocation *invocation, struct fallback *fallback)
{
	/* The default state directory belongs to the daemon of the default runtime directory. */
	const bool is_default = strcmp(invocation->runtime_dir, VFPLUG_RUNTIME_DIR) == 0;
	const int r = fallback_load(fallback, invocation->runtime_dir,
				    is_default ? VFPLUG_STATE_DIR : NULL);

	if (r < 0)
		report("warning: cannot read the file " VFPLUG_LABEL_KEYS_FILE ": %s",
		       strerror(-r));
}

/* Leaves the info empty where there is no engine to ask. */
static int look_up(const struct invocation *invocation, const struct oci_state *state,
		   struct container_info *info, struct error *error)
{
	if (state->in_kubernetes ||
	    (!state->from_podman && strcmp(invocation->engine, "docker") != 0))
		return 0;
	if (!state->id[0])
		return error_set(error, -EINVAL,
				 "the container's id is missing, or not letters and digits");
	if (state->from_podman)
		return podman_look_up(invocation->podman, state->id,
				      invocation->lookup_timeout_msec, info, error);
	return docker_look_up(invocation->docker_socket, state->id, invocation->lookup_timeout_msec,
			      info, error);
}

/* The request borrows the info, and the cause of a failure. */
static void add_container_info(const struct invocation *invocation, const struct oci_state *state,
			       struct container_info *info, struct exchange_request *request,
			       struct error *error)
{
	if (look_up(invocation, state, info, error) == 0)
		return;
	report("warning: going on without the container's labels: %s", error->message);
	request->labels_error = error->message;
}

static enum exchange_outcome ask(const struct invocation *invocation,
				 const struct exchange_request *request, struct buffer *spec,
				 struct error *error)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	enum exchange_outcome outcome;

	/* A spec holds the whole environment. Its size must not stop a container that wants
	 * nothing. */
	if (exchange_format(request, &line, error) < 0)
		return spec ? EXCHANGE_UNANSWERED : EXCHANGE_REFUSED;
	outcome = exchange_run(invocation->runtime_dir, &line, ANSWER_TIMEOUT_MSEC, spec, error);
	if (outcome == EXCHANGE_UNANSWERED || outcome == EXCHANGE_ABANDONED)
		error_write(error, 0, "no answer from vfplugd at %s/" VFPLUG_CONTROL_SOCKET ": %s",
			    invocation->runtime_dir, error->message);
	return outcome;
}

static bool may_start_unanswered(const struct oci_state *state, const struct fallback *fallback,
				 const struct container_info *info, const struct error *error)
{
	struct json_span key = fallback_required_key(fallback, container_info_labels(info));
	char text[512];

	if (!key.start && !state->in_kubernetes)
		key = fallback_required_key(fallback, state->annotations);
	if (!key.start)
		return true;
	json_span_copy(key, text, sizeof(text));
	report_refusal("%s; the container has the label '%s', so it may need interfaces",
		       error->message, text);
	return false;
}

bool stage_precreate(const struct invocation *invocation, const struct oci_state *spec,
		     struct buffer *edited)
{
	CLEANUP(fallback_clear) struct fallback fallback = { 0 };
	CLEANUP(container_info_clear) struct container_info info = { 0 };
	struct exchange_request request = {
		.engine = invocation->engine,
		.stage = invocation_stage_name(INVOCATION_PRECREATE),
		.spec = spec->whole,
		.id = spec->id,
		.info = &info,
	};
	struct error lookup_error, error;
	enum exchange_outcome outcome;

	/* NRI does this for a pod's containers. */
	if (spec->in_kubernetes)
		return true;
	load_fallback(invocation, &fallback);
	if (fallback.local_policies)
		add_container_info(invocation, spec, &info, &request, &lookup_error);
	label_cache_save(spec->bundle, &info);

	outcome = ask(invocation, &request, edited, &error);
	if (outcome == EXCHANGE_ACCEPTED)
		return true;
	buffer_clear(edited);
	if (outcome == EXCHANGE_UNANSWERED)
		return may_start_unanswered(spec, &fallback, &info, &error);
	report_refusal("%s", error.message);
	return false;
}

bool stage_create_runtime(const struct invocation *invocation, const struct oci_state *state)
{
	CLEANUP(fallback_clear) struct fallback fallback = { 0 };
	CLEANUP(container_info_clear) struct container_info info = { 0 };
	struct exchange_request request = {
		.engine = invocation->engine,
		.stage = invocation_stage_name(INVOCATION_CREATE_RUNTIME),
		.state = state->whole,
		.info = &info,
	};
	struct error lookup_error, error;
	enum exchange_outcome outcome;

	load_fallback(invocation, &fallback);
	if (fallback.local_policies &&
	    !(state->from_podman && label_cache_take(state->bundle, &info)))
		add_container_info(invocation, state, &info, &request, &lookup_error);

	outcome = ask(invocation, &request, NULL, &error);
	if (outcome == EXCHANGE_ACCEPTED)
		return true;
	if (outcome == EXCHANGE_REFUSED) {
		report_refusal("%s", error.message);
		return false;
	}
	/* Through NRI, the daemon gives this hook only to containers that must wait, and
	 * through DRA only to those with a claim. */
	if (outcome == EXCHANGE_ABANDONED || strcmp(invocation->engine, "nri") == 0 ||
	    strcmp(invocation->engine, "dra") == 0) {
		report_refusal("%s; the container's interfaces may not be ready", error.message);
		return false;
	}
	/* It has the nodes of devices that nobody now holds for it. */
	if (state->has_receipt && !state->in_kubernetes) {
		report_refusal(
			"%s; the devices that were reserved for the container are not attached",
			error.message);
		return false;
	}
	/* Under Docker the hook is there only if the user has asked for it. */
	if (request.labels_error && strcmp(invocation->engine, "docker") == 0) {
		report_refusal("%s; the container may need interfaces", error.message);
		return false;
	}
	return may_start_unanswered(state, &fallback, &info, &error);
}

void stage_poststop(const struct invocation *invocation, const struct oci_state *state)
{
	const struct container_info none = { 0 };
	const struct exchange_request request = {
		.engine = invocation->engine,
		.stage = invocation_stage_name(INVOCATION_POSTSTOP),
		.state = state->whole,
		.info = &none,
	};
	struct error error;
	const enum exchange_outcome outcome = ask(invocation, &request, NULL, &error);

	/* A daemon that is down finds out by itself that the container has gone. */
	if (outcome == EXCHANGE_REFUSED || outcome == EXCHANGE_ABANDONED)
		report("warning: %s", error.message);
}
