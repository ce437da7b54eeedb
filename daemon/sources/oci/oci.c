/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/oci/oci.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "core/admit.h"
#include "core/container_edits.h"
#include "core/limits.h"
#include "core/liveness.h"
#include "core/reconcile.h"
#include "core/reservation.h"
#include "core/workload.h"
#include "sources/control/control_call.h"
#include "sources/oci/oci_spec.h"

#include "vfplug.h"

#define SHORT_ID_LENGTH 12
/* podman does not show why precreate fails. So a container that cannot be served goes on with this
 * and the cause for a receipt, and is refused at createRuntime. */
#define REFUSAL_PREFIX "refused: "

/* A pod's author can forge these, but only to lose by it. */
static bool says_it_is_in_a_pod(const struct control_request *request)
{
	const char *manager = labels_get(&request->annotations, "io.container.manager");

	return text_equal(request->engine, "nri") || (manager && text_equal(manager, "cri-o")) ||
	       labels_get(&request->annotations, "io.kubernetes.cri.container-type");
}

static const char *receipt_in(const struct control_request *request)
{
	const char *receipt = labels_get(&request->annotations, VFPLUG_RECEIPT_ANNOTATION);

	return receipt && receipt[0] ? receipt : NULL;
}

/* The last before a container runs, once the devices of its namespace are there. */
static int let_in(struct control_call *call)
{
	const struct control_request *request = &call->request;
	const struct workload *workload = workload_of_process(call->core, request->pid);
	const void *job;
	int r;

	/* A crash after the answer must not lose a container that has joined. */
	if (workload)
		liveness_save_processes(workload);
	if (!receipt_in(request))
		return 0;
	r = receipt_check(workload, receipt_in(request), &call->error);
	if (r < 0)
		log_about(LOG_WARNING, workload ? owner_title(&workload->owner).text : NULL, NULL,
			  "refused: %s", call->error.message);
	if (r < 0 || !limits_are_wanted(workload))
		return r;
	if (limits_apply(workload, request->pid, &job) < 0)
		return error_no_memory(&call->error);
	return control_call_wait_job(call, job);
}

static void complete_start(struct control_call *call)
{
	call->failure = let_in(call);
}

static int let_in_when_attached(struct control_call *call, struct workload *workload)
{
	if (!workload || workload->phase == WORKLOAD_IDLE ||
	    workload->phase == WORKLOAD_RELEASING || workload->phase == WORKLOAD_READY)
		return let_in(call);
	call->complete = complete_start;
	return control_call_wait_workload(call, workload, WAIT_ATTACHED);
}

static int wait_for_pod(struct control_call *call)
{
	struct workload *pod = workload_of_process(call->core, call->request.pid);
	const bool wanted = pod && workload_is_pod(pod) && pod->phase != WORKLOAD_IDLE &&
			    pod->phase != WORKLOAD_RELEASING;

	/* An injected hook comes with the variables of one attempt. Another may have other devices.
	 */
	if (text_equal(call->request.engine, "nri") && !(wanted && pod->edits_sent))
		return error_set(
			&call->error, -ENOENT, "%s",
			wanted && pod->reason
				? pod->reason
				: "the attach that this container was to wait for has been given up");
	return wanted ? let_in_when_attached(call, pod) : 0;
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

static int container_fill(const struct control_request *request, struct container *container)
{
	container->info = (struct workload_info){
		.source = &oci_source,
		.id = request->container_id,
		.namespace = VFPLUG_LOCAL_NAMESPACE,
		.name = request->name && request->name[0] ? request->name : container->short_id,
		.pid = request->pid,
		.bundle = request->bundle,
		.labels = &container->labels,
		.annotations = &container->labels,
		.refusable = true,
		.receipt = receipt_in(request),
	};
	TEXT_COPY(container->short_id, request->container_id ? request->container_id : "new");
	TEXT_FORMAT(container->title, VFPLUG_LOCAL_NAMESPACE "/%s", container->info.name);
	if (labels_set_all(&container->labels, &request->annotations) < 0)
		return -ENOMEM;
	return labels_set_all(&container->labels, &request->labels);
}

static int answer_with_receipt(struct control_call *call, const char *receipt)
{
	struct json *spec = NULL;
	const int r = oci_spec_set_receipt(call->request.spec, receipt, &spec, &call->error);

	if (r == 0)
		json_add(call->result, "spec", spec);
	return r;
}

/* A receipt that the container has brought along would get it refused. */
static int answer_with_nothing(struct control_call *call)
{
	return receipt_in(&call->request) ? answer_with_receipt(call, "") : 0;
}

static int answer_with_refusal(struct control_call *call)
{
	struct workload *reserved = reservation_find(call->core, call->reservation);
	char receipt[sizeof(REFUSAL_PREFIX) + sizeof(call->error.message)];

	if (reserved)
		reconcile_end(reserved, false);
	TEXT_FORMAT(receipt, REFUSAL_PREFIX "%s", call->error.message);
	return answer_with_receipt(call, receipt);
}

static int answer_with_edits(struct control_call *call, struct workload *workload)
{
	CLEANUP(container_edits_clear) struct container_edits edits = { 0 };
	struct json *spec = NULL;
	int r = container_edits_make(workload, NULL, &edits, &call->error);

	if (r == 0 && oci_spec_wishes(call->request.spec).user_namespace)
		r = oci_check_user_namespace(&edits, &call->error);
	if (r < 0)
		return r;
	if (!edits.receipt[0])
		return answer_with_nothing(call);
	r = oci_spec_edit(call->request.spec, &edits, &spec, &call->error);
	if (r == 0)
		json_add(call->result, "spec", spec);
	return r;
}

static void complete_precreate(struct control_call *call)
{
	if (call->failure == 0)
		call->failure =
			answer_with_edits(call, reservation_find(call->core, call->reservation));
	if (call->failure < 0)
		call->failure = answer_with_refusal(call);
}

static int precreate_container(struct control_call *call)
{
	CLEANUP(container_clear) struct container container = { 0 };
	const struct oci_wishes wishes = oci_spec_wishes(call->request.spec);
	struct workload *workload =
		wishes.netns_path ? workload_at(call->core, wishes.netns_path) : NULL;
	int r;

	if (!wishes.own_network || (workload && workload_is_pod(workload)))
		return answer_with_nothing(call);
	/* Whether it may join without a edits depends on its labels, and is decided later. */
	if (workload)
		return answer_with_edits(call, workload) < 0 ? answer_with_nothing(call) : 0;
	if (container_fill(&call->request, &container) < 0)
		return error_no_memory(&call->error);
	container.info.cpus = wishes.cpus;
	container.info.netns_path = wishes.netns_path;
	if (reservation_new(call->core, &container.info, &workload, &call->error) < 0)
		return answer_with_refusal(call);
	if (!workload)
		return answer_with_nothing(call);
	call->reservation = workload->owner.reservation;
	call->complete = complete_precreate;
	call->forgiving = true;
	r = control_call_wait_workload(call, workload, WAIT_RESERVED);
	return r < 0 ? answer_with_refusal(call) : 0;
}

static int admit_container(struct control_call *call, const struct workload_info *info,
			   struct workload **ret)
{
	const char *cause = info->receipt ? text_after(info->receipt, REFUSAL_PREFIX) : NULL;

	if (cause)
		return error_set(&call->error, -EPERM, "%s", cause);
	return admit_workload(call->core, info, ret, &call->error);
}

static int start_container(struct control_call *call)
{
	CLEANUP(container_clear) struct container container = { 0 };
	const struct control_request *request = &call->request;
	const char *title = container.title;
	struct workload *workload = NULL;
	int r;

	if (container_fill(request, &container) < 0)
		return error_no_memory(&call->error);
	if (request->labels_error)
		log_about(LOG_WARNING, title, NULL, "only its annotations count as labels: %s",
			  request->labels_error);
	r = admit_container(call, &container.info, &workload);
	reservation_cancel(call->core, request->container_id);
	/* Under Docker the hook is there only if the user has asked for it. */
	if (r == 0 && !workload && request->labels_error && text_equal(request->engine, "docker"))
		r = error_set(&call->error, -EIO, "cannot read the container's labels: %s",
			      request->labels_error);
	/* Not every engine shows what a hook prints. */
	if (r < 0)
		log_about(LOG_WARNING, title, NULL, "refused: %s", call->error.message);
	return r < 0 ? r : let_in_when_attached(call, workload);
}

static int stop_container(struct control_call *call)
{
	const struct control_request *request = &call->request;
	const struct core *core = call->core;
	size_t namesakes = 0;
	int r = 0;

	reservation_cancel(call->core, request->container_id);
	for (size_t i = 0; i < core->workload_count; i++)
		namesakes +=
			liveness_has_process(&core->workloads[i]->owner, request->container_id);
	for (size_t i = 0; r == 0 && i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (!workload_is_pod(workload))
			strv_remove(&workload->missing_edits, request->container_id);
		if ((workload->source->flags & SOURCE_BY_PROCESS) &&
		    liveness_stop_process(workload, request->container_id, request->bundle,
					  namesakes > 1) &&
		    workload_is_ending(workload) && call->may_wait)
			r = control_call_wait_workload(call, workload, WAIT_RELEASED);
	}
	return r;
}

static int serve(struct control_call *call)
{
	if (call->request.poststop)
		return stop_container(call);
	if (call->request.spec)
		return says_it_is_in_a_pod(&call->request) ? 0 : precreate_container(call);
	return says_it_is_in_a_pod(&call->request) ? wait_for_pod(call) : start_container(call);
}

const struct source_type oci_source = {
	.name = "hook",
	.flags = SOURCE_BY_PROCESS,
	.serve = serve,
};
