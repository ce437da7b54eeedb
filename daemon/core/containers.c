/* SPDX-License-Identifier: Apache-2.0 */
/* The start and the end of a container in a workload's namespace. */
#include "base/error.h"
#include "base/log.h"
#include "core/container_edits.h"
#include "core/health.h"
#include "core/limits.h"
#include "core/liveness.h"

void container_lacks_edits(struct workload *workload, const char *container)
{
	if (workload && !workload_is_idle(workload) && !workload->request.bare)
		health_add_unedited(workload, container, 0);
}

int container_find_pod(struct core *core, pid_t pid, bool edited, struct workload **ret,
		       struct error *error)
{
	struct workload *pod = workload_of_process(core, pid);

	if (pod && (!workload_is_pod(pod) || workload_is_idle(pod) || workload_is_releasing(pod)))
		pod = NULL;
	/* Its variables are those of one try. Another may have other devices. */
	if (edited && !(pod && pod->edits_sent))
		return error_set(
			error, -ENOENT, "%s",
			pod && pod->reason
				? pod->reason
				: "the attach that this container was to wait for has been given up");
	*ret = pod;
	return 0;
}

int container_start(struct core *core, pid_t pid, const char *receipt, const void **ret_subject,
		    struct error *error)
{
	const struct workload *workload = workload_of_process(core, pid);
	const int r = receipt ? receipt_check(workload, receipt, error) : 0;

	/* A crash after the answer must not lose a container that has joined. */
	if (workload)
		liveness_save_processes(workload);
	if (r < 0)
		log_about(LOG_WARNING, workload ? owner_title(&workload->owner).text : NULL, NULL,
			  "refused: %s", error->message);
	if (r < 0 || !receipt || !limits_are_wanted(workload))
		return r;
	return limits_apply(workload, pid, ret_subject) < 0 ? error_no_memory(error) : 0;
}

int container_stop(struct core *core, const char *id, const char *bundle,
		   int (*ended)(void *userdata, struct workload *workload), void *userdata)
{
	size_t namesakes = 0;
	int r = 0;

	reservation_cancel(core, id);
	for (size_t i = 0; i < core->workload_count; i++)
		namesakes += liveness_has_process(&core->workloads[i]->owner, id);
	for (size_t i = 0; r == 0 && i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (!workload_is_pod(workload))
			health_remove_unedited(workload, id);
		if (workload->source->flags & SOURCE_BY_PROCESS &&
		    liveness_stop_process(workload, id, bundle, namesakes > 1) &&
		    workload_is_ending(workload))
			r = ended(userdata, workload);
	}
	return r;
}
