/* SPDX-License-Identifier: Apache-2.0 */
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/cpus.h"
#include "kernel/pci/numa.h"

#include "fuzz.h"

/* A list is stored in its shortest form, which must name the same CPUs. */
static void require_round_trip(const char *list)
{
	CLEANUP(buffer_clear) struct buffer shortest = { 0 };
	struct cpus read, again;

	if (cpus_parse(list, &read) < 0)
		return;
	cpus_format(&read, &shortest);
	if (cpus_parse(buffer_text(&shortest), &again) < 0 ||
	    !CPU_EQUAL_S(sizeof(read.sets), read.sets, again.sets))
		abort();
}

/* The input is the cpuset of a container's spec, or an irqAffinity. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) char *list = strndup((const char *)data, size);
	uint64_t nodes = UINT64_MAX;

	if (list && (numa_nodes_of_cpus(list, &nodes) == 0) == (nodes == UINT64_MAX))
		abort();
	require_round_trip(list ?: "");
	return 0;
}
