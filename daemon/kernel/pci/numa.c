/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/numa.h"

#include <errno.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/cpus.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "model/hardware.h"

#define SYSFS "/sys"

/* 1 if the file lists one of the CPUs, else 0. */
static int lists_any(const char *path, const struct cpus *cpus)
{
	struct cpus listed;
	const int r = cpus_read(path, &listed);

	if (r != 0)
		return r;
	cpus_intersect(&listed, cpus);
	return cpus_count(&listed) > 0;
}

static bool is_unpinned(const char *sysfs, const struct cpus *cpus)
{
	char path[PATH_MAX];
	struct cpus online;
	unsigned count;

	TEXT_FORMAT(path, "%s/devices/system/cpu/online", sysfs);
	if (cpus_read(path, &online) != 0)
		return false;
	count = cpus_count(&online);
	cpus_intersect(&online, cpus);
	return cpus_count(&online) == count;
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
	const int r = cpus_parse(list, &cpus);

	return r < 0 ? r : nodes_of(sysfs, &cpus, ret);
}

int numa_nodes_of_cpus(const char *list, uint64_t *ret)
{
	return numa_nodes_of_cpus_under(SYSFS, list, ret);
}

bool numa_is_pinned(const char *list)
{
	struct cpus cpus;

	return cpus_parse(list, &cpus) == 0 && cpus_count(&cpus) > 0 && !is_unpinned(SYSFS, &cpus);
}

int numa_cpus_of_process(pid_t pid, char **list)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct cpus cpus = { 0 };

	/* To the kernel, 0 is the caller. */
	if (pid <= 0 || sched_getaffinity(pid, sizeof(cpus.sets), cpus.sets) < 0)
		return -ESRCH;
	cpus_format(&cpus, &text);
	return text.failed ? -ENOMEM : text_replace(list, text.data);
}
