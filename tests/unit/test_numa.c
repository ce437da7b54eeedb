/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>
#include <sched.h>

#include "base/cleanup.h"
#include "kernel/pci/numa.h"
#include "pci_tree.h"

/* Two sockets with their hyperthreads, a node with memory alone, and a far one. */
static void add_nodes(const char *root)
{
	shell("mkdir -p %s/devices/system/node && cd %s/devices/system/node && mkdir node0 node1 node2 node63 power && echo 0-3,8-11 > node0/cpulist && echo 4-7,12-15 > node1/cpulist && echo > node2/cpulist && echo 8191 > node63/cpulist",
	      root, root);
}

static uint64_t nodes_of(const char *root, const char *list)
{
	uint64_t nodes = 0;

	assert_int_equal(numa_nodes_of_cpus_under(root, list, &nodes), 0);
	return nodes;
}

static void test_a_list_gives_the_nodes_that_it_touches(void **state)
{
	add_nodes(*state);
	assert_int_equal(nodes_of(*state, "0"), 1);
	assert_int_equal(nodes_of(*state, "5, 12-13\n"), 2);
	assert_int_equal(nodes_of(*state, "3-4"), 3);
	shell("d=%s/devices/system/cpu && mkdir -p $d && echo 0-15,8191 > $d/online",
	      (const char *)*state);
	assert_int_equal(nodes_of(*state, NUMA_ALL_CPUS), 0);
	assert_int_equal(nodes_of(*state, "9,100"), 1);
	assert_int_equal(nodes_of(*state, "16-99999999999999999999999"), UINT64_C(1) << 63);
}

static void test_what_names_no_cpu_is_refused(void **state)
{
	static const char *const lists[] = { "",   ",",	    "-1",  "1-", "3-1",
					     "1x", "1-2-3", "0x1", "16", "4294967296" };
	uint64_t nodes = 7;

	add_nodes(*state);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		assert_int_equal(numa_nodes_of_cpus_under(*state, lists[i], &nodes), -EINVAL);
	assert_int_equal(nodes, 7);
}

static void test_a_kernel_without_numa_has_node_0(void **state)
{
	uint64_t nodes;

	shell("d=%s/devices/system/cpu && mkdir -p $d && echo 0-3 > $d/online",
	      (const char *)*state);
	assert_int_equal(nodes_of(*state, "2"), 1);
	assert_int_equal(nodes_of(*state, NUMA_ALL_CPUS), 1);
	assert_int_equal(numa_nodes_of_cpus_under(*state, "4", &nodes), -EINVAL);
}

static void test_a_pinned_process_has_the_node_of_its_cpu(void **state)
{
	unsigned int cpu, node;
	uint64_t nodes = 0;
	CLEANUP(pointer_free) char *list = NULL;
	cpu_set_t one;

	(void)state;
	assert_int_equal(getcpu(&cpu, &node), 0);
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
	assert_int_equal(numa_cpus_of_process(getpid(), &list), 0);
	assert_int_equal(strtoul(list, NULL, 10), cpu);
	assert_int_equal(numa_nodes_of_cpus(list, &nodes), 0);
	assert_int_equal(nodes, UINT64_C(1) << node);
	assert_int_equal(numa_cpus_of_process(0, &list), -ESRCH);
	assert_int_equal(numa_cpus_of_process(INT32_MAX, &list), -ESRCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(test_a_list_gives_the_nodes_that_it_touches),
		TREE_TEST(test_what_names_no_cpu_is_refused),
		TREE_TEST(test_a_kernel_without_numa_has_node_0),
		cmocka_unit_test(test_a_pinned_process_has_the_node_of_its_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
