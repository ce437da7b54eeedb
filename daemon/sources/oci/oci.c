/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/oci/oci.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/control/control_call.h"
#include "sources/oci/oci_spec.h"
#include "sources/oci/oci_request.h"
#include "model/owner.h"

#include "vfplug.h"

#define SHORT_ID_LENGTH 12
/* podman does not show why precreate fails. So a container that cannot be served goes on with this
 * and the cause for a receipt, and is refused at createRuntime. */
#define REFUSAL_PREFIX "refused: "

/* The state of a call. */
struct hook {
	struct oci_request request;
	uint64_t reservation; /* that a precreate waits for */
};

static struct hook *hook_of(const struct control_call *call)
{
	return call->state;
}

/* A pod's author can forge these, but only to lose by it. */
static bool says_it_is_in_a_pod(const struct oci_request *request)
{
	const char *manager = labels_get(&request->annotations, "io.container.manager");

	return text_equal(request->engine, "nri") || text_equal(request->engine, "dra") ||
	       (manager && text_equal(manager, "cri-o")) ||
	       labels_get(&request->annotations, "io.kubernetes.cri.container-type");
}

static const char *receipt_in(const struct oci_request *request)
{
	const char *receipt = labels_get(&request->annotations, VFPLUG_RECEIPT_ANNOTATION);

	return receipt && receipt[0] ? receipt : NULL;
}

static int let_in(struct control_call *call)
{
	const struct oci_request *request = &hook_of(call)->request;
	const void *job = NULL;
	const int r =
		container_start(call->core, request->pid, receipt_in(request), &job, &call->error);

	return job ? control_call_wait(call, NULL, job, WAIT_ATTACHED) : r;
}

static void complete_start(struct control_call *call)
{
	call->failure = let_in(call);
}

static int let_in_when_attached(struct control_call *call, struct workload *workload)
{
	if (!workload_is_pending(workload))
		return let_in(call);
	call->complete = complete_start;
	return control_call_wait(call, workload, NULL, WAIT_ATTACHED);
}

static int wait_for_pod(struct control_call *call)
{
	const struct oci_request *request = &hook_of(call)->request;
	struct workload *pod = NULL;
	const int r = container_find_pod(call->core, request->pid,
					 text_equal(request->engine, "nri"), &pod, &call->error);

	/* Its pod has a claim. NRI gives a receipt to each container that it has seen. */
	if (text_equal(request->engine, "dra") && !pod)
		return error_set(
			&call->error, -EPERM,
			"the pod has a claim and no interfaces: no policy gives it any, it was detached, or NRI has not told of it");
	if (text_equal(request->engine, "dra") && !receipt_in(request))
		return error_set(
			&call->error, -ESTALE,
			"the container was made while vfplugd was away, and lacks its variables and device nodes; start it again");
	return pod ? let_in_when_attached(call, pod) : r;
}

/* A container outside Kubernetes. */
struct container {
	struct workload_info info;
	struct labels labels;
	char short_id[SHORT_ID_LENGTH + 1];
	char title[2 * OWNER_TEXT_SIZE];
};

static void container_clear(struct container *container)
{
	labels_clear(&container->labels);
}

static int container_fill(const struct oci_request *request, struct container *container)
{
	container->info = (struct workload_info){
		.source = &oci_source,
		.id = request->id,
		.namespace = VFPLUG_LOCAL_NAMESPACE,
		.name = request->name && request->name[0] ? request->name : container->short_id,
		.pid = request->pid,
		.bundle = request->bundle,
		.labels = &container->labels,
		.annotations = &container->labels,
		.receipt = receipt_in(request),
	};
	TEXT_COPY(container->short_id, request->id ? request->id : "new");
	TEXT_FORMAT(container->title, VFPLUG_LOCAL_NAMESPACE "/%s", container->info.name);
	if (labels_set_all(&container->labels, &request->annotations) < 0)
		return -ENOMEM;
	return labels_set_all(&container->labels, &request->labels);
}

static int answer_with_receipt(struct control_call *call, const char *receipt)
{
	struct json *spec = NULL;
	const int r =
		oci_spec_set_receipt(hook_of(call)->request.spec, receipt, &spec, &call->error);

	if (r == 0)
		json_add(call->result, "spec", spec);
	return r;
}

/* A receipt that the container has brought along would get it refused. */
static int answer_with_nothing(struct control_call *call)
{
	return receipt_in(&hook_of(call)->request) ? answer_with_receipt(call, "") : 0;
}

static int answer_with_refusal(struct control_call *call)
{
	struct workload *reserved = reservation_find(call->core, hook_of(call)->reservation);
	char receipt[sizeof(REFUSAL_PREFIX) + sizeof(call->error.message)];

	if (reserved)
		workload_end(reserved);
	TEXT_FORMAT(receipt, REFUSAL_PREFIX "%s", call->error.message);
	return answer_with_receipt(call, receipt);
}

static int answer_with_edits(struct control_call *call, struct workload *workload)
{
	CLEANUP(container_edits_clear) struct container_edits edits = { 0 };
	struct json *spec = NULL;
	int r = container_edits_make(workload, NULL, &edits, &call->error);

	if (r == 0 && oci_spec_wishes(hook_of(call)->request.spec).user_namespace)
		r = oci_check_user_namespace(&edits, &call->error);
	if (r < 0)
		return r;
	if (!edits.receipt[0])
		return answer_with_nothing(call);
	r = oci_spec_edit(hook_of(call)->request.spec, &edits, &spec, &call->error);
	if (r == 0)
		json_add(call->result, "spec", spec);
	return r;
}

static void complete_precreate(struct control_call *call)
{
	if (call->failure == 0)
		call->failure = answer_with_edits(
			call, reservation_find(call->core, hook_of(call)->reservation));
	if (call->failure < 0)
		call->failure = answer_with_refusal(call);
}

static int precreate_container(struct control_call *call)
{
	CLEANUP(container_clear) struct container container = { 0 };
	uint64_t *reservation = &hook_of(call)->reservation;
	const struct oci_wishes wishes = oci_spec_wishes(hook_of(call)->request.spec);
	struct workload *workload =
		wishes.netns_path ? workload_at(call->core, wishes.netns_path) : NULL;
	int r;

	if (!wishes.own_network || (workload && workload_is_pod(workload)))
		return answer_with_nothing(call);
	/* Whether it may join without edits depends on its labels, and is decided later. */
	if (workload)
		return answer_with_edits(call, workload) < 0 ? answer_with_nothing(call) : 0;
	if (container_fill(&hook_of(call)->request, &container) < 0)
		return error_no_memory(&call->error);
	container.info.cpus = wishes.cpus;
	container.info.netns_path = wishes.netns_path;
	if (reservation_new(call->core, &container.info, reservation, &call->error) < 0)
		return answer_with_refusal(call);
	if (!*reservation)
		return answer_with_nothing(call);
	workload = reservation_find(call->core, *reservation);
	call->complete = complete_precreate;
	call->forgiving = true;
	r = control_call_wait(call, workload, NULL, WAIT_RESERVED);
	return r < 0 ? answer_with_refusal(call) : 0;
}

static int admit_container(struct control_call *call, const struct workload_info *info,
			   struct workload **ret)
{
	const char *cause = info->receipt ? text_after(info->receipt, REFUSAL_PREFIX) : NULL;

	if (cause)
		return error_set(&call->error, -EPERM, "%s", cause);
	return core_workload_add(call->core, info, ret, &call->error);
}

static int start_container(struct control_call *call)
{
	CLEANUP(container_clear) struct container container = { 0 };
	const struct oci_request *request = &hook_of(call)->request;
	const char *title = container.title;
	struct workload *workload = NULL;
	int r;

	if (container_fill(request, &container) < 0)
		return error_no_memory(&call->error);
	if (request->labels_error)
		log_about(LOG_WARNING, title, NULL, "only its annotations count as labels: %s",
			  request->labels_error);
	r = admit_container(call, &container.info, &workload);
	reservation_cancel(call->core, request->id);
	/* Under Docker the hook is there only if the user has asked for it. */
	if (r == 0 && !workload && request->labels_error && text_equal(request->engine, "docker"))
		r = error_set(&call->error, -EIO, "cannot read the container's labels: %s",
			      request->labels_error);
	/* Not every engine shows what a hook prints. */
	if (r < 0)
		log_about(LOG_WARNING, title, NULL, "refused: %s", call->error.message);
	return r < 0 ? r : let_in_when_attached(call, workload);
}

static int wait_for_release(void *userdata, struct workload *workload)
{
	struct control_call *call = userdata;

	return call->may_wait ? control_call_wait(call, workload, NULL, WAIT_RELEASED) : 0;
}

static void hook_free(void *hook)
{
	oci_request_clear(&((struct hook *)hook)->request);
	free(hook);
}

static int serve(struct control_call *call)
{
	struct hook *hook = calloc(1, sizeof(*hook));
	struct oci_request *request;
	int r;

	if (!hook)
		return error_no_memory(&call->error);
	call->state = hook;
	call->free_state = hook_free;
	request = &hook->request;
	r = oci_request_parse(call->request.json, request, &call->error);
	if (r < 0)
		return r;
	if (request->poststop)
		return container_stop(call->core, request->id, request->bundle, wait_for_release,
				      call);
	if (request->spec)
		return says_it_is_in_a_pod(request) ? 0 : precreate_container(call);
	return says_it_is_in_a_pod(request) ? wait_for_pod(call) : start_container(call);
}

const struct source_type oci_source = {
	.name = "hook",
	.flags = SOURCE_BY_PROCESS,
	.serve = serve,
};
