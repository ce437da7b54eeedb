/* SPDX-License-Identifier: Apache-2.0 */
#include "core/reservation.h"

#include <sys/random.h>

#include "base/error.h"
#include "base/text.h"
#include "core/container_edits.h"
#include "core/reconcile.h"
#include "kernel/pci/numa.h"
#include "core/request.h"

/* Reservations name directories, as namespace cookies do, which count up from 1. */
#define RESERVATION_BIT (UINT64_C(1) << 62)

static int fill(struct workload *workload, const struct workload_info *info)
{
	struct owner *owner = &workload->owner;

	if (getrandom(&owner->reservation, sizeof(owner->reservation), GRND_INSECURE) < 0)
		return -errno;
	owner->reservation = (owner->reservation & (RESERVATION_BIT - 1)) | RESERVATION_BIT;
	/* A cpuset that makes no sense is the runtime's to refuse. */
	if (numa_nodes_of_cpus(info->cpus ?: NUMA_ALL_CPUS, &workload->numa_nodes) < 0)
		workload->numa_nodes = 0;
	if (text_replace(&owner->id, info->id ? info->id : "") < 0 ||
	    text_replace(&owner->namespace, info->namespace) < 0 ||
	    text_replace(&owner->name, info->name) < 0 ||
	    text_replace(&workload->cpus, info->cpus) < 0 ||
	    text_replace(&workload->unsupported, info->unsupported) < 0)
		return -ENOMEM;
	return request_fill(&workload->request, info);
}

int reservation_new(struct core *core, const struct workload_info *info, uint64_t *ret,
		    struct error *error)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	struct workload *workload;
	struct subject subject;
	int r;

	*ret = 0;
	if (info->id)
		reservation_cancel(core, info->id);
	workload = workload_new(core, info->source);
	if (!workload)
		return error_no_memory(error);
	r = fill(workload, info);
	if (r < 0)
		error_errno(error, r, "cannot reserve the devices");
	subject = request_subject(&workload->request, core, info->namespace);
	if (r == 0)
		r = request_match(&workload->request, core->config, &subject, &plan, error);
	if (r < 0 || plan.count == 0) {
		workload_free(workload);
		return r;
	}
	/* The engine may have made the namespace already, with links whose names are taken. */
	if (info->netns_path)
		netns_open(info->netns_path, &workload->netns);
	reconcile_begin(workload);
	*ret = workload->owner.reservation;
	return 0;
}

static bool is_open(const struct workload *workload)
{
	return workload_is_reserved(workload) && !workload_is_ending(workload);
}

struct workload *reservation_find(const struct core *core, uint64_t reservation)
{
	for (size_t i = 0; reservation && i < core->workload_count; i++)
		if (core->workloads[i]->owner.reservation == reservation &&
		    is_open(core->workloads[i]))
			return core->workloads[i];
	return NULL;
}

struct workload *reservation_for(const struct core *core, const struct workload_info *info)
{
	struct workload *workload = reservation_find(core, receipt_reservation(info->receipt));

	if (!workload || workload->phase != WORKLOAD_RESERVED)
		return NULL;
	return !workload->owner.id[0] || text_equal(workload->owner.id, info->id) ? workload : NULL;
}

void reservation_cancel(struct core *core, const char *id)
{
	for (size_t i = 0; i < core->workload_count; i++)
		if (is_open(core->workloads[i]) && text_equal(core->workloads[i]->owner.id, id))
			workload_end(core->workloads[i]);
}
