/* SPDX-License-Identifier: Apache-2.0 */
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "kernel/pci/numa.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input is the cpuset of a container's spec. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) char *list = strndup((const char *)data, size);
	uint64_t nodes = UINT64_MAX;

	if (list && (numa_nodes_of_cpus(list, &nodes) == 0) == (nodes == UINT64_MAX))
		abort();
	return 0;
}
