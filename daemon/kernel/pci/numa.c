/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/numa.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "model/hardware.h"

#define SYSFS "/sys"
/* The most that Linux can be built for. */
#define CPUS_MAX 8192U
#define LIST_MAX (8U * CPUS_MAX)

struct cpus {
	cpu_set_t sets[CPUS_MAX / CPU_SETSIZE];
};

static bool take_number(const char **text, unsigned long *ret)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*ret = strtoul(*text, &end, 10);
	*text = end;
	return true;
}

/* An empty list is valid: a node may have memory alone. */
static int parse_list(const char *text, struct cpus *ret)
{
	static const char separators[] = ", \t\n";

	*ret = (struct cpus){ 0 };
	if (strlen(text) > LIST_MAX)
		return -EINVAL;
	while (*(text += strspn(text, separators))) {
		unsigned long first, last;

		if (!take_number(&text, &first))
			return -EINVAL;
		last = first;
		if (*text == '-') {
			text++;
			if (!take_number(&text, &last) || last < first)
				return -EINVAL;
		}
		for (unsigned long cpu = first; cpu <= last && cpu < CPUS_MAX; cpu++)
			CPU_SET_S(cpu, sizeof(ret->sets), ret->sets);
	}
	return 0;
}

static int read_list(const char *path, struct cpus *ret)
{
	CLEANUP(buffer_clear) struct buffer list = { 0 };

	return file_read(path, LIST_MAX, &list) ?: parse_list(list.data ? list.data : "", ret);
}

/* 1 if the file lists one of the CPUs, else 0. */
static int lists_any(const char *path, const struct cpus *cpus)
{
	struct cpus listed;
	const int r = read_list(path, &listed);

	if (r != 0)
		return r;
	CPU_AND_S(sizeof(listed.sets), listed.sets, listed.sets, cpus->sets);
	return CPU_COUNT_S(sizeof(listed.sets), listed.sets) > 0;
}

static bool is_unpinned(const char *sysfs, const struct cpus *cpus)
{
	char path[PATH_MAX];
	struct cpus online;
	int count;

	TEXT_FORMAT(path, "%s/devices/system/cpu/online", sysfs);
	if (read_list(path, &online) != 0)
		return false;
	count = CPU_COUNT_S(sizeof(online.sets), online.sets);
	CPU_AND_S(sizeof(online.sets), online.sets, online.sets, cpus->sets);
	return CPU_COUNT_S(sizeof(online.sets), online.sets) == count;
}

static int nodes_of(const char *sysfs, const struct cpus *cpus, uint64_t *ret)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];
	uint64_t nodes = 0;
	int r;

	TEXT_FORMAT(path, "%s/devices/system/node", sysfs);
	r = directory_list(path, &names);
	if (r == -ENOENT) {
		TEXT_FORMAT(path, "%s/devices/system/cpu/online", sysfs);
		r = lists_any(path, cpus);
		nodes = r > 0;
	}
	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		const char *digits = text_after(names.items[i], "node");
		uint64_t node;

		if (!digits || text_to_u64(digits, 10, NUMA_NODES_MAX - 1, &node) < 0)
			continue;
		TEXT_FORMAT(path, "%s/devices/system/node/%s/cpulist", sysfs, names.items[i]);
		r = lists_any(path, cpus);
		nodes |= (uint64_t)(r > 0) << node;
	}
	if (r < 0)
		return r;
	if (nodes == 0)
		return -EINVAL;
	*ret = __builtin_popcountll(nodes) > 1 && is_unpinned(sysfs, cpus) ? 0 : nodes;
	return 0;
}

int numa_nodes_of_cpus_under(const char *sysfs, const char *list, uint64_t *ret)
{
	struct cpus cpus;
	const int r = parse_list(list, &cpus);

	return r < 0 ? r : nodes_of(sysfs, &cpus, ret);
}

int numa_nodes_of_cpus(const char *list, uint64_t *ret)
{
	return numa_nodes_of_cpus_under(SYSFS, list, ret);
}

int numa_nodes_of_process(pid_t pid, uint64_t *ret)
{
	struct cpus cpus = { 0 };

	/* To the kernel, 0 is the caller. */
	if (pid <= 0)
		return -ESRCH;
	if (sched_getaffinity(pid, sizeof(cpus.sets), cpus.sets) < 0)
		return -errno;
	return nodes_of(SYSFS, &cpus, ret);
}
