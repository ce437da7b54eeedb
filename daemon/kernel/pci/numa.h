/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The NUMA nodes of CPUs, as a set. A machine without NUMA has node 0. The set is empty for
 * all the CPUs of several nodes, since what may run anywhere is pinned to none. These do not block.
 */

#define NUMA_ALL_CPUS "0-8191"

/* From a list such as "0-3,8". -EINVAL: it is not one, or none of them exists. */
int numa_nodes_of_cpus(const char *list, uint64_t *ret);
/* The same under another sysfs root. */
int numa_nodes_of_cpus_under(const char *sysfs, const char *list, uint64_t *ret);
/* Those that the process may run on. -ESRCH: there is no such process. */
int numa_nodes_of_process(pid_t pid, uint64_t *ret);
