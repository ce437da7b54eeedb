/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct error;

/* Before it had rdma.peak, Linux kept a limit after its cgroup was freed, and wrote to that cgroup
 * when the device went. The runtime removes the cgroup, so the limit cannot be lifted in time. */
#define CGROUP_STALE_LIMIT_RISK \
	"this kernel may crash when an RDMA device is removed after a container with such a limit has ended"
#define CGROUP_STALE_LIMIT_ADVICE \
	"remove both keys or boot a kernel whose cgroups have rdma.peak, unless your vendor has fixed rdmacg_css_offline()"

/* Sets one RDMA device's line of rdma.max in the process's cgroup (v2), after turning the
 * controller on down to there. A limit of 0 is none. It refuses the root cgroup and the caller's
 * own. The error says what the host lacks. Blocks. */
int cgroup_limit_rdma(pid_t pid, const char *device, uint32_t hca_handles, uint32_t hca_objects,
		      struct error *error);
/* The same with other mounts of procfs and the cgroup hierarchy. */
int cgroup_limit_rdma_under(const char *proc, const char *mount, pid_t pid, const char *device,
			    uint32_t hca_handles, uint32_t hca_objects, struct error *error);
