/* SPDX-License-Identifier: Apache-2.0 */
#include "core/limits.h"

#include "base/error.h"
#include "base/jobs.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/waiter.h"
#include "core/workload.h"
#include "kernel/ns/cgroup.h"
#include "model/oci.h"

struct limits_job {
	struct core *core;
	pid_t pid;
	size_t count;
	struct limited {
		char device[RDMA_NAME_SIZE];
		struct rdma_limits limits;
	} * items;
};

uint64_t limits_memlock(const struct workload *workload)
{
	uint64_t largest = 0;

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		const uint64_t bytes = lease->rdma.limits.memlock_bytes ?: OCI_UNLIMITED;

		if ((lease_has_rdma(lease) || lease_has_user_driver(lease)) && bytes > largest)
			largest = bytes;
	}
	return largest;
}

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

static int run(void *data, struct error *error)
{
	struct limits_job *own = data;

	for (size_t i = 0; i < own->count; i++) {
		const struct limited *item = &own->items[i];
		const int r = cgroup_limit_rdma(own->pid, item->device, item->limits.hca_handles,
						item->limits.hca_objects, error);

		if (r < 0)
			return error_prefix(error, r, "cannot apply rdmaLimits");
	}
	return 0;
}

static void done(void *data, int result, struct error *error)
{
	struct limits_job *own = data;

	waiters_resolve(own->core, own, WAIT_ATTACHED, result, error->message);
}

static void clear(void *data)
{
	free(((struct limits_job *)data)->items);
}

static const struct job_type limits_job = {
	.size = sizeof(struct limits_job),
	.limit = 8,
	.run = run,
	.done = done,
	.clear = clear,
};

int limits_apply(const struct workload *workload, pid_t pid, const void **ret_subject)
{
	struct limits_job job = { .core = workload->core, .pid = pid };

	job.items = calloc(workload->attachment_count + 1, sizeof(*job.items));
	if (!job.items)
		return -ENOMEM;
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		if (!has_limits(lease))
			continue;
		TEXT_COPY(job.items[job.count].device, lease->rdma.device.name);
		job.items[job.count++].limits = lease->rdma.limits;
	}
	*ret_subject = job_start(workload->core->jobs, &limits_job, NULL, &job);
	return *ret_subject ? 0 : -ENOMEM;
}
