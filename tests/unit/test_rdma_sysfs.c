/* SPDX-License-Identifier: Apache-2.0 */
#include "pci_tree.h"

#include "base/cleanup.h"
#include "kernel/rdma/rdma.h"
#include "kernel/rdma/rdma_counters.h"
#include "kernel/rdma/rdma_sysfs.h"

static void add_device(const char *root, const char *name, const char *parent)
{
	shell("d=%s/class/infiniband/%s && mkdir -p $d/ports/2/counters && ln -s ../../../%s $d/device",
	      root, name, parent);
}

static void test_only_a_pci_parent_is_an_address(void **state)
{
	char pci[PCI_ADDRESS_SIZE];

	assert_false(rdma_sysfs_is_loaded(*state));
	add_device(*state, "mlx5_0", "0000:3b:00.2");
	add_device(*state, "mlx5_1", "mlx5_core.sf.2");
	assert_true(rdma_sysfs_is_loaded(*state));
	assert_false(rdma_sysfs_has_umad(*state));
	rdma_sysfs_pci(*state, "mlx5_0", pci);
	assert_string_equal(pci, "0000:3b:00.2");
	rdma_sysfs_pci(*state, "mlx5_1", pci);
	assert_string_equal(pci, "");
	rdma_sysfs_pci(*state, "absent", pci);
	assert_string_equal(pci, "");
}

static void test_counter_that_cannot_be_read_is_left_out(void **state)
{
	CLEANUP(rdma_counters_clear) struct rdma_counters counters = { 0 };
	struct rdma_device device = { .name = "mlx5_0", .port = 1 };

	add_device(*state, device.name, "0000:3b:00.2");
	shell("cd %s/class/infiniband/mlx5_0/ports/2/counters && echo 18446744073709551615 > port_xmit_data && echo 'N/A (no PMA)' > symbol_error && mkdir link_downed",
	      (const char *)*state);
	assert_int_equal(rdma_sysfs_counters(*state, &device, &counters), 0);
	assert_int_equal(counters.count, 0);
	device.port = 2;
	assert_int_equal(rdma_sysfs_counters(*state, &device, &counters), 0);
	assert_int_equal(counters.count, 1);
	assert_string_equal(counters.items[0].name, "port_xmit_data");
	assert_int_equal(counters.items[0].value, UINT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(test_only_a_pci_parent_is_an_address),
		TREE_TEST(test_counter_that_cannot_be_read_is_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
