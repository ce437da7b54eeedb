/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct error;

/* Sets one RDMA device's line of rdma.max in the process's cgroup (v2), after turning the
 * controller on down to there. A limit of 0 is none. It refuses the root cgroup and the caller's
 * own. The error says what the host lacks. Blocks. */
int cgroup_limit_rdma(pid_t pid, const char *device, uint32_t hca_handles, uint32_t hca_objects,
		      struct error *error);
/* The same with other mounts of procfs and the cgroup hierarchy. */
int cgroup_limit_rdma_under(const char *proc, const char *mount, pid_t pid, const char *device,
			    uint32_t hca_handles, uint32_t hca_objects, struct error *error);
