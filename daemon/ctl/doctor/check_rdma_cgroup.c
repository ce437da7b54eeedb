/* SPDX-License-Identifier: Apache-2.0 */
#include <bpf/libbpf.h>

#include "base/file.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "kernel/bpf/counters_log.h"
#include "kernel/ns/cgroup.h"

static bool check_controller(struct doctor *doctor, const struct pool *pool)
{
	char list[256], padded[sizeof(list) + 2];

	if (file_read_value(list, sizeof(list), "/sys/fs/cgroup/cgroup.controllers") < 0) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "pool %s has rdmaLimits, and /sys/fs/cgroup is not cgroup v2",
			    pool->name);
		doctor_advise(doctor, "boot with `systemd.unified_cgroup_hierarchy=1`");
		return false;
	}
	TEXT_FORMAT(padded, " %s ", list);
	if (strstr(padded, " rdma "))
		return true;
	doctor_find(doctor, SEVERITY_ERROR,
		    "pool %s has rdmaLimits, and cgroup v2 has no rdma controller", pool->name);
	doctor_advise(doctor,
		      "boot a kernel that has CONFIG_CGROUP_RDMA, without `cgroup_disable=rdma`");
	return false;
}

/* No cgroup shows rdma.peak until the controller is on. This function came with that file. */
static void check_stale_limits(struct doctor *doctor, const struct pool *pool)
{
	counters_log_libbpf();
	if (libbpf_find_vmlinux_btf_id("rdmacg_events_show", BPF_TRACE_FENTRY) > 0)
		return;
	doctor_find(doctor, SEVERITY_WARNING,
		    "pool %s has hcaHandles or hcaObjects, and " CGROUP_STALE_LIMIT_RISK,
		    pool->name);
	doctor_advise(doctor, CGROUP_STALE_LIMIT_ADVICE);
}

bool check_rdma_cgroup(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->config->pool_count; i++) {
		const struct pool *pool = &doctor->config->pools[i];

		if (pool->rdma_limits.hca_handles || pool->rdma_limits.hca_objects) {
			if (check_controller(doctor, pool))
				check_stale_limits(doctor, pool);
			return true;
		}
	}
	return false;
}
