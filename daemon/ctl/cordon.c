/* SPDX-License-Identifier: Apache-2.0 */
#include <time.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/client.h"
#include "ctl/command.h"
#include "ctl/render.h"
#include "vfplug.h"

#define DEFAULT_TIMEOUT "600"
#define TIMEOUT_MAX_SEC (UINT64_C(30) * 24 * 3600)
#define ANSWER_TIMEOUT_MSEC 10000
#define POLL_NSEC (500L * 1000 * 1000)
#define NAMES_SHOWN 10U

static int read_timeout(const struct ctl_arguments *arguments, uint64_t *ret, struct error *error)
{
	if (text_to_u64(arguments->timeout ?: DEFAULT_TIMEOUT, 10, TIMEOUT_MAX_SEC, ret) < 0)
		return error_set(error, -EINVAL,
				 "--timeout takes whole seconds, up to 30 days, not '%s'",
				 arguments->timeout);
	return 0;
}

static int validate(const struct ctl_arguments *arguments, struct error *error)
{
	uint64_t seconds;

	if (!arguments->operand)
		return error_set(error, -EINVAL, "%s needs a pool or a device, or a PF",
				 arguments->command->name);
	if (arguments->timeout && !arguments->wait)
		return error_set(error, -EINVAL, "--timeout needs --wait");
	return read_timeout(arguments, &seconds, error);
}

static struct error describe_use(const char *target, const struct json *cordon)
{
	const struct json *workloads = json_get(cordon, "workloads");
	const bool in_use = json_length(workloads) > 0;
	const struct json *names = in_use ? workloads : json_get(cordon, "devices");
	struct error text;

	error_write(&text, 0, "%s %s", target,
		    in_use ? "is still used by" : "still has devices that are not released:");
	for (size_t i = 0; i < json_length(names) && i < NAMES_SHOWN; i++)
		error_write(&text, 0, "%s%s %s", text.message, i ? "," : "",
			    json_text(json_at(names, i)) ?: "");
	if (json_length(names) > NAMES_SHOWN)
		error_write(&text, 0, "%s and %zu more", text.message,
			    json_length(names) - NAMES_SHOWN);
	return text;
}

static bool agree_on(const struct json *a, const struct json *b, const char *key)
{
	return text_equal(json_get_text(a, key) ?: "", json_get_text(b, key) ?: "");
}

/* Replaces the result with the cordon as it is now. -ECANCELED: it is gone. */
static int refresh(const struct ctl_arguments *arguments, struct ctl_result *result,
		   struct error *error)
{
	CLEANUP(json_free) struct json *request = json_new_object();
	CLEANUP(json_free) struct json *answer = NULL;
	const struct json *cordons;
	int r;

	json_add_u64(request, "version", VFPLUG_PROTOCOL_VERSION);
	json_add_text(request, "command", "status");
	r = ctl_client_call(arguments->runtime_dir, request, ANSWER_TIMEOUT_MSEC, &answer, error);
	if (r < 0)
		return r;
	cordons = json_get(json_get(answer, "result"), "cordons");
	for (size_t i = 0; i < json_length(cordons); i++) {
		const struct json *cordon = json_at(cordons, i);

		if (agree_on(cordon, result->value, "kind") &&
		    agree_on(cordon, result->value, "name")) {
			json_free(&result->owner);
			result->owner = TAKE_PTR(answer);
			result->value = cordon;
			return 0;
		}
	}
	return error_set(error, -ECANCELED, "%s is no longer cordoned", arguments->operand);
}

/* It asks again and again, so that it outlasts a restart of the daemon. */
static int await_drain(const struct ctl_arguments *arguments, struct ctl_result *result,
		       uint64_t seconds, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + seconds * USEC_PER_SEC;
	const struct timespec pause = { .tv_nsec = POLL_NSEC };
	struct error shown = { "" };
	int r = 0;

	while (!json_is_true(json_get(result->value, "drained"))) {
		const struct error state =
			r < 0 ? *error : describe_use(arguments->operand, result->value);

		if (clock_now_usec() >= deadline_usec)
			return error_set(error, -ETIMEDOUT,
					 "not drained after %u s, and the cordon stays: %s",
					 (unsigned int)seconds, state.message);
		if (!text_equal(shown.message, state.message))
			ctl_report(CTL_PREFIX "waiting: ", state.message);
		shown = state;
		nanosleep(&pause, NULL);
		r = refresh(arguments, result, error);
		if (r == -ECANCELED)
			return r;
	}
	return 0;
}

static int run_cordon(const struct ctl_arguments *arguments, struct ctl_result *result,
		      struct error *error)
{
	uint64_t seconds = 0;
	const int r = read_timeout(arguments, &seconds, error)
			      ?: ctl_command_send(arguments, result, error);

	if (r < 0)
		return r;
	if (arguments->wait && !json_get(result->value, "drained"))
		return error_set(error, -EOPNOTSUPP,
				 "%s is cordoned, but this vfplugd is too old for --wait",
				 arguments->operand);
	if (arguments->wait)
		return await_drain(arguments, result, seconds, error);
	if (json_length(json_get(result->value, "devices")) > 0)
		ctl_report(CTL_PREFIX, describe_use(arguments->operand, result->value).message);
	return 0;
}

static int run_uncordon(const struct ctl_arguments *arguments, struct ctl_result *result,
			struct error *error)
{
	const int r = ctl_command_send(arguments, result, error);
	const char *reason = r < 0 ? NULL : json_get_text(result->value, "still_cordoned");
	struct error note;

	if (reason) {
		error_write(&note, 0, "%s stays out of use: %s", arguments->operand, reason);
		ctl_report(CTL_PREFIX, note.message);
	}
	return r;
}

static void print(const struct ctl_arguments *arguments, const struct json *result,
		  struct buffer *output)
{
	const char *kind = json_get_text(result, "kind") ?: "";

	buffer_add_text(output, arguments->command == &ctl_cordon ? "Cordoned " : "Uncordoned ");
	text_add_printable(output, text_equal(kind, "pf") ? "PF" : kind);
	ctl_render_line(output, " ", arguments->operand,
			arguments->wait ? ", and it is drained." : ".");
}

const struct ctl_command ctl_cordon = {
	.name = "cordon",
	.synopsis = "[--wait [--timeout SECONDS]] POOL | PF | DEVICE",
	.summary = "Keep a pool, PF or device from new workloads",
	.options = CTL_OPTION_WAIT,
	.operand = "target",
	.validate = validate,
	.run = run_cordon,
	.print = print,
};

const struct ctl_command ctl_uncordon = {
	.name = "uncordon",
	.synopsis = "POOL | PF | DEVICE",
	.summary = "Offer a cordoned pool, PF or device again",
	.operand = "target",
	.validate = validate,
	.run = run_uncordon,
	.print = print,
};
