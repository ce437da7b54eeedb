/* SPDX-License-Identifier: Apache-2.0 */
#include "core/limits.h"

#include "base/error.h"
#include "base/text.h"
#include "base/workers.h"
#include "core/waiter.h"
#include "kernel/ns/cgroup.h"
#include "core/workload.h"
#include "core/attachment.h"

struct limits_job {
	struct job job;
	struct core *core;
	pid_t pid;
	int result;
	struct error error;
	size_t count;
	struct limited {
		char device[RDMA_NAME_SIZE];
		struct rdma_limits limits;
	} items[];
};

static bool has_limits(const struct lease *lease)
{
	return lease->rdma.limits.hca_handles || lease->rdma.limits.hca_objects;
}

bool limits_are_wanted(const struct workload *workload)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		if (has_limits(workload->attachments[i]->lease))
			return true;
	return false;
}

static void run(struct job *job)
{
	struct limits_job *own = (struct limits_job *)job;

	for (size_t i = 0; own->result == 0 && i < own->count; i++) {
		const struct limited *item = &own->items[i];

		own->result = cgroup_limit_rdma(own->pid, item->device, item->limits.hca_handles,
						item->limits.hca_objects, &own->error);
	}
	if (own->result < 0)
		error_prefix(&own->error, 0, "cannot apply rdmaLimits");
}

static void done(struct job *job)
{
	CLEANUP(pointer_free) struct limits_job *own = (struct limits_job *)job;

	waiters_resolve(own->core, own, WAIT_ATTACHED, own->result, own->error.message);
}

int limits_apply(const struct workload *workload, pid_t pid, const void **ret_subject)
{
	struct limits_job *own =
		calloc(1, sizeof(*own) + workload->attachment_count * sizeof(*own->items));

	if (!own)
		return -ENOMEM;
	own->job = (struct job){ .run = run, .done = done };
	own->core = workload->core;
	own->pid = pid;
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		if (!has_limits(lease))
			continue;
		TEXT_COPY(own->items[own->count].device, lease->rdma.device.name);
		own->items[own->count++].limits = lease->rdma.limits;
	}
	*ret_subject = own;
	workers_submit(workload->core->workers, &own->job);
	return 0;
}
