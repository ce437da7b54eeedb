/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/file.h"
#include "kernel/pci/pci.h"
#include "pci_tree.h"

/* Plain files bind nothing, so these show what is refused and what is written. */

#define PF "0000:41:00.0"
#define VF "0000:41:10.0"

static void add_vf(const char *root, const char *driver)
{
	tree_add_pf(root, PF);
	tree_bind(root, PF, "igb");
	tree_add_vf(root, PF, 0, VF);
	if (driver)
		tree_bind(root, VF, driver);
}

static void assert_written(const char *root, const char *file, const char *expected)
{
	char value[64] = "";

	assert_int_equal(file_read_value(value, sizeof(value), "%s/bus/pci/%s", root, file), 0);
	assert_string_equal(value, expected);
}

static void test_rebind_unbinds_then_binds(void **state)
{
	add_vf(*state, "igbvf");
	assert_int_equal(pci_rebind_under(*state, VF, "igbvf", NULL), 0);
	assert_written(*state, "drivers/igbvf/unbind", VF);
	assert_written(*state, "drivers/igbvf/bind", VF);
	assert_written(*state, "devices/" VF "/driver_override", "");
}

static void test_rebind_to_the_default_clears_an_override_and_probes(void **state)
{
	add_vf(*state, "igbvf");
	tree_run(*state, VF, "printf x > driver_override");
	assert_int_equal(pci_rebind_under(*state, VF, "", NULL), 0);
	assert_written(*state, "drivers_probe", VF);
	assert_written(*state, "devices/" VF "/driver_override", "");
}

static void test_rebind_fails_if_no_driver_takes_the_device(void **state)
{
	struct error error;

	add_vf(*state, NULL);
	assert_int_equal(pci_rebind_under(*state, VF, "", &error), -EIO);
	assert_contains(error.message, "not taken by its default driver");
	assert_written(*state, "drivers_probe", VF);
}

static void test_failed_rebind_returns_to_the_former_driver(void **state)
{
	add_vf(*state, "igbvf");
	tree_add_driver(*state, "iavf");
	assert_int_equal(pci_rebind_under(*state, VF, "iavf", NULL), -EIO);
	assert_written(*state, "drivers/igbvf/bind", VF);
}

static void test_rebind_leaves_vfio_alone(void **state)
{
	struct error error;

	add_vf(*state, "vfio-pci");
	assert_int_equal(pci_rebind_under(*state, VF, "", &error), -EBUSY);
	assert_contains(error.message, "vfio-pci holds " VF);
	assert_written(*state, "drivers/vfio-pci/unbind", "");

	tree_run(*state, VF, "rm driver");
	tree_bind(*state, VF, "mlx5_vfio_pci");
	assert_int_equal(pci_rebind_under(*state, VF, "", NULL), -EBUSY);
}

static void test_rebind_leaves_a_pf_with_vfs_alone(void **state)
{
	add_vf(*state, "igbvf");
	assert_int_equal(pci_rebind_under(*state, PF, "", NULL), -EBUSY);
	assert_written(*state, "drivers/igb/unbind", "");
}

static void test_rebind_checks_its_arguments_before_unbinding(void **state)
{
	add_vf(*state, "igbvf");
	assert_int_equal(pci_rebind_under(*state, VF, "absent", NULL), -ENOENT);
	assert_int_equal(pci_rebind_under(*state, VF, "igb/../igbvf", NULL), -ENOENT);
	assert_int_equal(pci_rebind_under(*state, "0000:41:10.2", "", NULL), -ENODEV);
	assert_int_equal(pci_rebind_under(*state, PF "/virtfn0", "", NULL), -ENODEV);
	assert_written(*state, "drivers/igbvf/unbind", "");
}

static void test_names_that_are_no_addresses_do_not_exist(void **state)
{
	(void)state;
	assert_false(pci_exists(""));
	assert_false(pci_exists(".."));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(test_rebind_unbinds_then_binds),
		TREE_TEST(test_rebind_to_the_default_clears_an_override_and_probes),
		TREE_TEST(test_rebind_fails_if_no_driver_takes_the_device),
		TREE_TEST(test_failed_rebind_returns_to_the_former_driver),
		TREE_TEST(test_rebind_leaves_vfio_alone),
		TREE_TEST(test_rebind_leaves_a_pf_with_vfs_alone),
		TREE_TEST(test_rebind_checks_its_arguments_before_unbinding),
		cmocka_unit_test(test_names_that_are_no_addresses_do_not_exist),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
