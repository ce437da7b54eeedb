/* SPDX-License-Identifier: Apache-2.0 */
/* What vfplug-hook reports. */
#include "base/log.h"
#include "base/text.h"
#include "core/admit.h"
#include "core/anchor.h"
#include "core/workload.h"
#include "sources/control_call.h"

#include "vfplug.h"

#define SHORT_ID_LENGTH 12

/* A pod's author can forge these, but only to lose by it. */
static bool says_it_is_in_a_pod(const struct control_request *request)
{
	const char *manager = labels_get(&request->annotations, "io.container.manager");

	return text_equal(request->engine, "nri") || (manager && text_equal(manager, "cri-o")) ||
	       labels_get(&request->annotations, "io.kubernetes.cri.container-type");
}

static int wait_for_pod(struct control_call *call)
{
	struct workload *pod = admit_find_pod(call->core, call->request.pid);
	const bool wanted = pod && pod->phase != WORKLOAD_IDLE && pod->phase != WORKLOAD_RELEASING;

	/* An injected hook comes with the variables of one attempt. Another may have other devices.
	 */
	if (text_equal(call->request.engine, "nri") && !(wanted && pod->briefed))
		return error_set(
			&call->error, -ENOENT, "%s",
			wanted && pod->reason
				? pod->reason
				: "the attach that this container was to wait for has been given up");
	if (!wanted || pod->phase == WORKLOAD_READY)
		return 0;
	return control_call_wait_workload(call, pod, MILESTONE_ATTACHED);
}

static int start_container(struct control_call *call)
{
	CLEANUP(labels_clear) struct labels labels = { 0 };
	const struct control_request *request = &call->request;
	char short_id[SHORT_ID_LENGTH + 1];
	const struct sighting sighting = {
		.source = SOURCE_HOOK,
		.id = request->container_id,
		.namespace = VFPLUG_LOCAL_NAMESPACE,
		.name = request->name && request->name[0] ? request->name : short_id,
		.pid = request->pid,
		.bundle = request->bundle,
		.labels = &labels,
		.annotations = &labels,
		.refusable = true,
	};
	struct workload *workload;
	char title[2 * OWNER_TEXT_SIZE];
	int r;

	TEXT_COPY(short_id, request->container_id);
	TEXT_FORMAT(title, "%s/%s", sighting.namespace, sighting.name);
	if (request->labels_error)
		log_about(LOG_WARNING, title, NULL, "only its annotations count as labels: %s",
			  request->labels_error);
	if (labels_set_all(&labels, &request->annotations) < 0 ||
	    labels_set_all(&labels, &request->labels) < 0)
		return error_no_memory(&call->error);
	r = admit_workload(call->core, &sighting, &workload, &call->error);
	/* Under Docker the hook is there only if the user has asked for it. */
	if (r == 0 && !workload && request->labels_error && text_equal(request->engine, "docker"))
		r = error_set(&call->error, -EIO, "cannot read the container's labels: %s",
			      request->labels_error);
	/* crun does not show what a hook prints. */
	if (r < 0)
		log_about(LOG_WARNING, title, NULL, "refused: %s", call->error.message);
	if (r < 0 || !workload || workload->phase == WORKLOAD_IDLE ||
	    workload->phase == WORKLOAD_RELEASING || workload->phase == WORKLOAD_READY)
		return r;
	return control_call_wait_workload(call, workload, MILESTONE_ATTACHED);
}

static int stop_container(struct control_call *call)
{
	const struct control_request *request = &call->request;
	const struct core *core = call->core;
	size_t namesakes = 0;
	int r = 0;

	for (size_t i = 0; i < core->workload_count; i++)
		namesakes += anchor_has_member(&core->workloads[i]->owner, request->container_id);
	for (size_t i = 0; r == 0 && i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (workload->owner.source == SOURCE_HOOK &&
		    anchor_stop_member(workload, request->container_id, request->bundle,
				       namesakes > 1) &&
		    workload_is_ending(workload) && call->may_wait)
			r = control_call_wait_workload(call, workload, MILESTONE_RELEASED);
	}
	return r;
}

int control_run_hook(struct control_call *call)
{
	if (call->request.poststop)
		return stop_container(call);
	return says_it_is_in_a_pod(&call->request) ? wait_for_pod(call) : start_container(call);
}
