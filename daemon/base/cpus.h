/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <sched.h>
#include <stdbool.h>

struct buffer;

/* The most that Linux can be built for. */
#define CPUS_MAX 8192U
#define CPUS_LIST_MAX (8U * CPUS_MAX)

struct cpus {
	cpu_set_t sets[CPUS_MAX / CPU_SETSIZE];
};

/* From a list such as "0-3,8", which may be empty. -EINVAL. */
int cpus_parse(const char *list, struct cpus *ret);
/* The same from a file of sysfs or procfs. */
int cpus_read(const char *path, struct cpus *ret);
/* Appends the shortest list. */
void cpus_format(const struct cpus *cpus, struct buffer *list);

static inline bool cpus_have(const struct cpus *cpus, unsigned cpu)
{
	return CPU_ISSET_S(cpu, sizeof(cpus->sets), cpus->sets);
}

static inline unsigned cpus_count(const struct cpus *cpus)
{
	return (unsigned)CPU_COUNT_S(sizeof(cpus->sets), cpus->sets);
}

static inline void cpus_intersect(struct cpus *cpus, const struct cpus *with)
{
	CPU_AND_S(sizeof(cpus->sets), cpus->sets, cpus->sets, with->sets);
}
