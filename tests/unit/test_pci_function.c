/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>

#include "kernel/pci/pci_function.h"
#include "pci_tree.h"

#define PF "0000:41:00.0"
#define VF0 "0000:41:10.0"
#define VF1 "0000:41:10.2"

static struct pci_function read_function(const char *root, const char *address)
{
	struct pci_function function = { 0 };

	assert_int_equal(pci_function_read(root, address, &function), 0);
	return function;
}

static void test_only_the_kernels_form_is_an_address(void **state)
{
	static const char *const others[] = { "",
					      "eth0",
					      "41:00.0",
					      "0000:41:00.8",
					      "0000:4A:00.0",
					      "0000:41:00.0/",
					      "../0000:41:00.0",
					      "123456789:41:00.0" };

	(void)state;
	assert_true(pci_function_is_address(PF));
	assert_true(pci_function_is_address("10000:af:1f.7"));
	for (size_t i = 0; i < sizeof(others) / sizeof(*others); i++)
		assert_false(pci_function_is_address(others[i]));
}

static void test_pf_counts_its_vfs_without_sriov_numvfs(void **state)
{
	struct pci_function pf;

	tree_add_pf(*state, PF);
	tree_bind(*state, PF, "igb");
	tree_add_vf(*state, PF, 0, VF0);
	tree_add_vf(*state, PF, 1, VF1);
	tree_run(*state, PF, "echo 1 > numa_node && echo 5 > sriov_numvfs");

	pf = read_function(*state, PF);
	assert_int_equal(pf.num_vfs, 2);
	assert_int_equal(pf.total_vfs, 7);
	assert_int_equal(pf.vendor, 0x8086);
	assert_int_equal(pf.device, 0x10c9);
	assert_int_equal(pf.numa_node, 1);
	assert_string_equal(pf.driver, "igb");
	assert_string_equal(pf.link_parent, PF);
	assert_string_equal(pf.pf, "");
}

static void test_vf_index_needs_no_search(void **state)
{
	struct pci_function vf;

	tree_add_pf(*state, PF);
	/* A search would stop at the missing virtfn0. This VF is on the next bus. */
	tree_add_vf(*state, PF, 65, "0000:42:00.2");

	vf = read_function(*state, "0000:42:00.2");
	assert_int_equal(vf.vf_index, 65);
	assert_string_equal(vf.pf, PF);
	assert_string_equal(vf.driver, "");
	assert_true(vf.numa_node == -1);
}

static void test_vf_index_is_found_despite_a_wrong_stride(void **state)
{
	tree_add_pf(*state, PF);
	tree_add_vf(*state, PF, 0, VF0);
	tree_add_vf(*state, PF, 1, VF1);
	tree_run(*state, PF, "echo 1 > sriov_stride");
	assert_int_equal(read_function(*state, VF1).vf_index, 1);
}

static void test_virtio_links_name_the_virtio_device(void **state)
{
	tree_add(*state, PF, "0x020000");
	tree_bind(*state, PF, "virtio-pci");
	tree_run(*state, PF, "mkdir virtio12");
	assert_string_equal(read_function(*state, PF).link_parent, "virtio12");
}

static void test_list_has_network_functions_and_their_vfs(void **state)
{
	struct pci_functions functions = { 0 };

	tree_add(*state, "0000:00:14.0", "0x0c0330");
	tree_add(*state, "0000:05:00.0", "0x0c0600");
	tree_run(*state, "0000:05:00.0", "mkdir net");
	tree_add_pf(*state, PF);
	tree_add_vf(*state, PF, 0, VF0);
	tree_run(*state, VF0, "echo 0xff0000 > class");
	tree_add_pf(*state, "0000:81:00.0");
	tree_add_vf(*state, "0000:81:00.0", 0, "0000:81:10.0");
	tree_run(*state, "0000:81:00.0", "echo 0x010802 | tee class > virtfn0/class");

	assert_int_equal(pci_functions_read(*state, &functions), 0);
	assert_int_equal(functions.count, 3);
	assert_non_null(pci_functions_find(&functions, "0000:05:00.0"));
	assert_non_null(pci_functions_find(&functions, PF));
	assert_non_null(pci_functions_find(&functions, VF0));
	assert_null(pci_functions_find(&functions, "0000:00:14.0"));
	pci_functions_clear(&functions);
}

static void test_functions_that_come_or_go_are_skipped(void **state)
{
	struct pci_functions functions = { 0 };

	tree_add_pf(*state, PF);
	tree_add_vf(*state, PF, 0, VF0);
	tree_add_vf(*state, PF, 1, VF1);
	tree_run(*state, PF, "rm virtfn1 virtfn0/physfn && ln -s gone ../0000:41:10.4");
	tree_add(*state, "0000:81:00.0", "0x020000");
	tree_run(*state, "0000:81:00.0", "rm vendor");

	assert_int_equal(pci_functions_read(*state, &functions), 0);
	assert_int_equal(functions.count, 1);
	assert_non_null(pci_functions_find(&functions, PF));
	pci_functions_clear(&functions);
}

static void test_machine_without_pci_has_no_functions(void **state)
{
	struct pci_functions functions = { 0 };
	struct pci_function function;

	shell("rm -r %s/bus", (const char *)*state);
	assert_int_equal(pci_functions_read(*state, &functions), 0);
	assert_int_equal(functions.count, 0);
	assert_null(pci_functions_find(&functions, PF));
	assert_int_equal(pci_function_read(*state, PF, &function), -ENODEV);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_the_kernels_form_is_an_address),
		TREE_TEST(test_pf_counts_its_vfs_without_sriov_numvfs),
		TREE_TEST(test_vf_index_needs_no_search),
		TREE_TEST(test_vf_index_is_found_despite_a_wrong_stride),
		TREE_TEST(test_virtio_links_name_the_virtio_device),
		TREE_TEST(test_list_has_network_functions_and_their_vfs),
		TREE_TEST(test_functions_that_come_or_go_are_skipped),
		TREE_TEST(test_machine_without_pci_has_no_functions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
