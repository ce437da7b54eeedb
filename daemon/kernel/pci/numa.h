/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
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
/* Whether the list has some of the CPUs that are online, and not all. */
bool numa_is_pinned(const char *list);
/* Replaces a malloc'ed list with the CPUs that the process may run on. -ESRCH. */
int numa_cpus_of_process(pid_t pid, char **list);
