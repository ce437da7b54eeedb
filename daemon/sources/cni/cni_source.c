/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/cni/cni_source.h"

#include "base/json.h"
#include "base/text.h"
#include "core/calls.h"
#include "core/commands.h"
#include "core/inspection.h"
#include "core/view.h"
#include "plan/match.h"
#include "plan/plan.h"
#include "sources/cni/cni_answer.h"
#include "sources/cni/cni_request.h"
#include "sources/control/control_call.h"

/* The state of a call. */
struct cni {
	struct cni_request request;
	struct inspection *inspection;
	struct strv names; /* of the links that CHECK is about */
};

static struct cni *cni_of(const struct control_call *call)
{
	return call->state;
}

/* The second kind is one that the pod's labels gave it before the call came. */
static bool is_asked_for(const struct cni_request *request, const struct lease *lease)
{
	if (lease->call)
		return text_equal(lease->call, request->key.text);
	return text_equal(lease->policy, request->named.policy ?: "") &&
	       text_equal(settings_interface(&lease->settings), request->ifname);
}

static const struct json *status_of(const struct json *statuses, const struct lease *lease)
{
	for (size_t i = 0; i < json_length(statuses); i++)
		if (text_equal(json_get_text(json_at(statuses, i), "interface") ?: "",
			       settings_interface(&lease->settings)))
			return json_at(statuses, i);
	return NULL;
}

static int answer_add(struct control_call *call)
{
	CLEANUP(json_free) struct json *statuses = json_new_array();
	const struct cni_request *request = &cni_of(call)->request;
	const struct workload *workload = calls_workload(call->core, request->container_id);
	struct json *result = json_add_object(call->result, "result");
	const struct lease *lease;
	size_t count = 0;

	cni_answer_begin(request, result);
	if (workload && !workload_is_ending(workload))
		network_status_to_json(workload, statuses);
	for (size_t i = 0; workload && (lease = view_workload_lease(workload, i)); i++) {
		const struct json *status = status_of(statuses, lease);

		if (!status || !is_asked_for(request, lease) ||
		    lease->settings.bond.leg == BOND_SECOND_LEG)
			continue;
		cni_answer_add(request, lease, json_get_text(status, "mac"), result);
		if (count++ == 0 && request->entry && json_get(status, "device-info"))
			json_add_shared(call->result, "device_info",
					json_get(status, "device-info"));
	}
	if (!json_is_complete(statuses))
		return error_no_memory(&call->error);
	if (count == 0 && request->entry)
		return error_set(&call->error, -ENODEV, "policy \"%s\" has left it no interface",
				 request->named.policy);
	return 0;
}

static void complete_add(struct control_call *call)
{
	call->failure = answer_add(call);
}

static int add(struct control_call *call)
{
	const struct cni_request *request = &cni_of(call)->request;
	const struct workload_info info = {
		.source = &cni_source,
		.id = request->container_id,
		.namespace = request->namespace,
		.name = request->name,
		.pod_uid = request->pod_uid,
		.netns_path = request->netns,
		.annotations = &request->annotations,
	};
	const void *subject = NULL;
	const int r = call_add(call->core, &info, request->key.text, &request->named, &subject,
			       &call->error);

	if (r < 0 || !subject)
		return r < 0 ? r : answer_add(call);
	call->complete = complete_add;
	return control_call_wait(call, NULL, subject, WAIT_ATTACHED);
}

static int take_back(struct control_call *call, const char *id, const char *netns, const char *key)
{
	const void *subject = NULL;

	if (call_remove(call->core, id, netns, key, &subject) < 0)
		return error_no_memory(&call->error);
	return subject && call->may_wait ? control_call_wait(call, NULL, subject, WAIT_ATTACHED)
					 : 0;
}

/* The leases stay where they are until the loop turns. */
static int collect(struct control_call *call)
{
	const struct cni_request *request = &cni_of(call)->request;
	struct workload_view view;
	const struct lease *lease;
	int r = 0;

	for (size_t cursor = 0; r == 0 && view_next_workload(call->core, &cursor, &view);)
		for (size_t i = 0; r == 0 && (lease = view_workload_lease(view.handle, i)); i++)
			if (lease->call && cni_request_omits(request, view.owner->id, lease->call))
				r = take_back(call, view.owner->id, NULL, lease->call);
	return r;
}

static void complete_check(struct control_call *call)
{
	CLEANUP(json_free) struct json *workload = inspection_take(cni_of(call)->inspection);
	const struct json *interfaces = json_get(workload, "interfaces");

	for (size_t i = 0; call->failure == 0 && i < json_length(interfaces); i++)
		if (strv_contains(&cni_of(call)->names,
				  json_get_text(json_at(interfaces, i), "name") ?: ""))
			call->failure = cni_answer_check(json_at(interfaces, i), &call->error);
}

/* A chained call may rightly have given nothing. */
static int check_none(struct control_call *call, const struct strv *held)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	const struct cni_request *request = &cni_of(call)->request;
	const struct subject subject = { .namespace = request->namespace,
					 .annotations = &request->annotations,
					 .named = &request->named,
					 .held = held };
	const int r = plan_match(view_config(call->core), &subject, NULL, &plan, NULL);

	if (r == -EACCES || (r == 0 && plan.count == 0))
		return 0;
	return error_set(&call->error, -ENOENT, "%s has no interface of network %s",
			 request->container_id, request->network);
}

static int check(struct control_call *call)
{
	CLEANUP(strv_clear) struct strv held = { 0 };
	struct cni *cni = cni_of(call);
	const struct workload *workload = calls_workload(call->core, cni->request.container_id);
	const struct lease *lease;
	int r = 0;

	if (workload && workload_is_ending(workload))
		workload = NULL;
	for (size_t i = 0; r == 0 && workload && (lease = view_workload_lease(workload, i)); i++)
		if (is_asked_for(&cni->request, lease))
			r = strv_add(&cni->names, lease->settings.name);
		else if (!lease->call)
			r = strv_add(&held, lease->policy);
	if (r == 0 && cni->names.count == 0)
		return check_none(call, &held);
	if (r == 0)
		r = inspection_start(workload, &cni->inspection);
	if (r < 0)
		return error_errno(&call->error, r, "cannot read its interfaces");
	call->complete = complete_check;
	return control_call_wait(call, NULL, cni->inspection, WAIT_ATTACHED);
}

static void cni_free(void *state)
{
	struct cni *cni = state;

	if (cni->inspection)
		inspection_free(cni->inspection);
	cni_request_clear(&cni->request);
	strv_clear(&cni->names);
	free(cni);
}

static int serve(struct control_call *call)
{
	const struct config *config = view_config(call->core);
	struct cni *cni = calloc(1, sizeof(*cni));
	struct cni_request *request;
	int r;

	if (!cni)
		return error_no_memory(&call->error);
	call->state = cni;
	call->free_state = cni_free;
	request = &cni->request;
	r = cni_request_parse(call->request.json, request, &call->error);
	if (r < 0)
		return r;
	/* Pods that were served before the source was turned off still end. */
	if (request->verb == CNI_DEL)
		return take_back(call, request->container_id, request->netns, request->key.text);
	if (request->verb == CNI_GC)
		return collect(call);
	if (request->verb == CNI_CHECK)
		return check(call);
	if (!config->cni)
		return error_set(&call->error, -EPERM,
				 "vfplugd takes no CNI calls; set sources.cni to true");
	if (request->verb == CNI_ADD)
		return add(call);
	return request->named.policy ? match_callable(config, request->named.policy, &call->error)
				     : 0;
}

const struct source_type cni_source = {
	.name = "cni",
	.flags = SOURCE_PODS | SOURCE_CALLS,
	.serve = serve,
};
