/* SPDX-License-Identifier: Apache-2.0 */
#include "api/call.h"

#include "api/session.h"
#include "api/wire.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"

#define DEFAULT_TIMEOUT_USEC (30 * USEC_PER_SEC)
/* Each takes a connection. By resource, so that a crowd of pods does not hold up a Lease. */
#define RUNNING_MAX 4

static const struct {
	const char *name;
	const char *method;
	const char *content_type;
} verbs[] = {
	[API_GET] = { "get", "GET", NULL },
	[API_LIST] = { "list", "GET", NULL },
	[API_CREATE] = { "create", "POST", "application/json" },
	[API_UPDATE] = { "update", "PUT", "application/json" },
	[API_PATCH] = { "patch", "PATCH", "application/merge-patch+json" },
	[API_APPLY] = { "patch", "PATCH", "application/apply-patch+yaml" },
	[API_DELETE] = { "delete", "DELETE", "application/json" },
};

enum call_state {
	CALL_QUEUED,
	CALL_RUNNING, /* or waiting to be sent again */
	CALL_ENDED,
};

struct api_call {
	struct api *api;
	enum call_state state;
	const struct api_resource *resource;
	enum api_verb verb;
	struct wire_action action;
	const char *accept;
	struct buffer path, body;
	void (*callback)(void *userdata, const struct api_reply *reply);
	void *userdata;
	bool has_owner;

	uint64_t deadline_usec;
	struct watch *timer; /* for the next sending, or else the deadline */
	struct transfer *transfer;
	unsigned times_throttled;
	bool was_unauthorized;
	TAILQ_ENTRY(api_call) link;
};

static void admit_next(struct api *api, const struct api_resource *resource)
{
	struct api_call *call;
	unsigned running = 0;

	TAILQ_FOREACH(call, &api->calls, link) {
		if (call->resource != resource)
			continue;
		if (++running > RUNNING_MAX)
			break;
		if (call->state == CALL_QUEUED) {
			call->state = CALL_RUNNING;
			watch_arm(call->timer, 0);
		}
	}
}

static void stop(struct api_call *call)
{
	if (call->state == CALL_ENDED)
		return;
	call->state = CALL_ENDED;
	transfer_free(&call->transfer);
	watch_stop(call->timer);
	TAILQ_REMOVE(&call->api->calls, call, link);
	admit_next(call->api, call->resource);
}

void api_call_free(struct api_call **call)
{
	if (!*call)
		return;
	stop(*call);
	watch_free(&(*call)->timer);
	buffer_clear(&(*call)->path);
	buffer_clear(&(*call)->body);
	pointer_free(call);
}

void calls_abandon(struct api *api)
{
	struct api_call *call, *next;

	for (call = TAILQ_FIRST(&api->calls); call; call = next) {
		next = TAILQ_NEXT(call, link);
		if (call->has_owner)
			stop(call);
		else
			api_call_free(&call);
	}
}

static void finish(struct api_call *call, struct api_reply reply, struct error *error)
{
	/* An owner may free it in the callback. */
	struct api_call *unowned = call->has_owner ? NULL : call;

	if (reply.result < 0)
		error_prepend(error, "cannot %s", call->action.text);
	reply.message = reply.result < 0 ? error->message : "";
	stop(call);
	if (call->callback)
		call->callback(call->userdata, &reply);
	api_call_free(&unowned);
}

static bool send_again(struct api_call *call, const struct https_answer *answer)
{
	uint64_t delay_usec = 0;

	if (answer->status == 429)
		delay_usec = answer->retry_after_usec ?: api_backoff_usec(++call->times_throttled);
	else if (answer->status == 401 && !call->was_unauthorized)
		call->was_unauthorized = true;
	else
		return false;
	if (clock_now_usec() + delay_usec >= call->deadline_usec)
		return false;
	transfer_free(&call->transfer);
	watch_arm(call->timer, delay_usec);
	return true;
}

static void on_answer(void *userdata)
{
	struct api_call *call = userdata;
	const struct https_answer *answer = transfer_answer(call->transfer);
	CLEANUP(json_free) struct json *body = NULL;
	struct error error;
	int r;

	if (!answer->ended)
		return;
	r = session_judge(call->api, call->action.text, answer, &body, &error);
	/* A conflict, for one, may then be with the first copy of this very write. */
	if (r < 0 && answer->times_sent > 1 && verbs[call->verb].content_type)
		r = error_prefix(&error, -EIO, "a connection broke, and it was sent again");
	else if (r < 0 && answer->result == 0 && send_again(call, answer))
		return;
	finish(call, (struct api_reply){ .result = r, .status = answer->status, .body = body },
	       &error);
}

static int send_request(struct api_call *call, struct error *error)
{
	const struct https_request request = {
		.method = verbs[call->verb].method,
		.url = call->path.data,
		.accept = call->accept,
		.content_type = verbs[call->verb].content_type,
		.body = call->body.data,
		.callback = on_answer,
		.userdata = call,
	};

	session_refresh(call->api, false);
	return session_start(call->api, request, &call->transfer, error);
}

static void on_timer(void *userdata)
{
	struct api_call *call = userdata;
	const uint64_t now_usec = clock_now_usec();
	struct error error;
	int r;

	if (now_usec < call->deadline_usec && call->state == CALL_RUNNING && !call->transfer)
		r = send_request(call, &error);
	else if (call->transfer && transfer_answer(call->transfer)->times_sent)
		r = error_set(&error, -ETIMEDOUT, "the API server did not answer in time");
	else
		r = error_set(&error, -ENOTCONN, "the API server was not reached in time");
	if (r < 0)
		finish(call, (struct api_reply){ .result = r }, &error);
	else
		watch_arm(call->timer, call->deadline_usec - now_usec);
}

int api_send(struct api *api, const struct api_request *request, struct api_call **ret)
{
	const uint64_t timeout_usec = request->timeout_usec ?: DEFAULT_TIMEOUT_USEC;
	CLEANUP(api_call_free) struct api_call *call = malloc(sizeof(*call));
	int r;

	if (!call)
		return -ENOMEM;
	*call = (struct api_call){
		.api = api,
		.state = CALL_ENDED,
		.resource = request->target.resource,
		.verb = request->verb,
		.action = wire_action(verbs[request->verb].name, &request->target),
		.accept = wire_accept(request->target.metadata_only, request->verb == API_LIST),
		.callback = request->callback,
		.userdata = request->userdata,
		.has_owner = ret,
		.deadline_usec = clock_now_usec() + timeout_usec,
	};
	/* Without a name, a delete would be of all. */
	if (!request->target.name != (request->verb == API_LIST || request->verb == API_CREATE ||
				      !request->target.resource->version))
		return -EINVAL;
	r = wire_add_path(&call->path, &request->target);
	if (r < 0)
		return r;
	if (request->verb == API_APPLY) {
		wire_add_parameter(&call->path, "fieldManager", "vfplug");
		wire_add_parameter(&call->path, "force", "true");
	}
	wire_add_parameter(&call->path, "dryRun", request->dry_run ? "All" : NULL);
	if (call->path.failed ||
	    (request->body && json_format(request->body, false, &call->body) < 0) ||
	    watch_new_timer(api->loop, on_timer, call, &call->timer) < 0)
		return -ENOMEM;
	call->state = CALL_QUEUED;
	TAILQ_INSERT_TAIL(&api->calls, call, link);
	watch_arm(call->timer, timeout_usec);
	admit_next(api, call->resource);
	if (ret)
		*ret = call;
	call = NULL;
	return 0;
}
