/* SPDX-License-Identifier: Apache-2.0 */
#include <fcntl.h>
#include <limits.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/pci/vfio.h"
#include "pci_tree.h"

#define PF "0000:41:00.0"
#define VF "0000:41:10.0"
#define BRIDGE "0000:40:00.0"

static struct vfio_group group;
static struct error error;

static void add_vf(const char *root, const char *driver)
{
	tree_add_pf(root, PF);
	tree_add_vf(root, PF, 0, VF);
	tree_bind(root, VF, driver);
}

static void join_group(const char *root, const char *address)
{
	shell("g=%s/kernel/iommu_groups/12 && mkdir -p $g/devices && touch $g/devices/%s && ln -s $g %s/bus/pci/devices/%s/iommu_group",
	      root, address, root, address);
}

static void add_node(const char *root)
{
	shell("d=%s/class/vfio/12 && mkdir -p $d && echo 241:3 > $d/dev", root);
}

static void assert_bind_refused(const char *root, int code, const char *text)
{
	assert_int_equal(vfio_bind_under(root, VF, false, &group, &error), code);
	assert_contains(error.message, text);
	tree_run(root, VF, "test ! -s driver/unbind && test ! -s driver_override");
}

static void test_without_an_iommu_nothing_is_bound(void **state)
{
	add_vf(*state, "igbvf");
	tree_add_driver(*state, VFIO_DRIVER);
	assert_int_equal(vfio_group_read_under(*state, VF, &group), 0);
	assert_int_equal(group.number, -1);
	assert_bind_refused(*state, -EOPNOTSUPP, "intel_iommu=on");
}

static void test_the_no_iommu_mode_is_no_iommu(void **state)
{
	add_vf(*state, VFIO_DRIVER);
	join_group(*state, VF);
	tree_run(*state, VF, "echo vfio-noiommu > iommu_group/name");
	assert_bind_refused(*state, -EOPNOTSUPP, "has no IOMMU group");
}

static void test_without_an_iommu_consent_and_the_kernels_mode_are_needed(void **state)
{
	const char *root = *state;

	add_vf(root, "igbvf");
	tree_add_driver(root, VFIO_DRIVER);
	shell("d=%s/module/vfio/parameters && mkdir -p $d && echo N > $d/enable_unsafe_noiommu_mode",
	      root);
	assert_int_equal(vfio_bind_under(root, VF, true, &group, &error), -EOPNOTSUPP);
	assert_contains(error.message, "enable_unsafe_noiommu_mode=1");
	shell("echo Y > %s/module/vfio/parameters/enable_unsafe_noiommu_mode", root);
	assert_int_equal(vfio_no_iommu_check(root, &error), 0);
	assert_bind_refused(root, -EOPNOTSUPP, "allowNoIommu");
}

static void test_a_made_up_group_has_a_node_of_another_name(void **state)
{
	add_vf(*state, VFIO_DRIVER);
	join_group(*state, VF);
	tree_run(*state, VF, "echo vfio-noiommu > iommu_group/name");
	shell("d=%s/class/vfio/noiommu-12 && mkdir -p $d && echo 241:3 > $d/dev", (char *)*state);
	assert_bind_refused(*state, -EOPNOTSUPP, "has no IOMMU group");
	assert_int_equal(vfio_bind_under(*state, VF, true, &group, &error), 0);
	assert_true(group.made_up);
	assert_string_equal(group.node.path, "/dev/vfio/noiommu-12");
}

static void test_a_bridge_may_share_the_group_and_nothing_else(void **state)
{
	add_vf(*state, "igbvf");
	tree_add_driver(*state, VFIO_DRIVER);
	tree_add(*state, BRIDGE, "0x060400");
	join_group(*state, VF);
	join_group(*state, BRIDGE);
	assert_int_equal(vfio_group_read_under(*state, VF, &group), 0);
	assert_int_equal(group.number, 12);
	assert_int_equal(vfio_group_check(VF, &group, false, NULL), 0);

	join_group(*state, PF);
	assert_bind_refused(*state, -EXDEV, VF " shares IOMMU group 12 with " PF);
}

static void test_a_shared_group_is_refused_even_if_vfio_has_it(void **state)
{
	add_vf(*state, VFIO_DRIVER);
	join_group(*state, VF);
	join_group(*state, PF);
	add_node(*state);
	assert_bind_refused(*state, -EXDEV, "ACS");
}

static void test_a_missing_module_is_named(void **state)
{
	add_vf(*state, "igbvf");
	join_group(*state, VF);
	assert_bind_refused(*state, -ENOENT, "modprobe vfio-pci");
}

/* Plain files bind nothing. */
static void test_a_failed_bind_returns_to_the_former_driver(void **state)
{
	add_vf(*state, "igbvf");
	join_group(*state, VF);
	tree_add_driver(*state, VFIO_DRIVER);
	assert_int_equal(vfio_bind_under(*state, VF, false, &group, &error), -EIO);
	assert_contains(error.message, "not taken by vfio-pci");
	tree_run(*state, VF, "grep -q " VF " driver/bind");
}

static void test_a_vendors_variant_keeps_the_function(void **state)
{
	add_vf(*state, "mlx5_vfio_pci");
	join_group(*state, VF);
	assert_bind_refused(*state, -EIO, "no node for group 12");
	add_node(*state);
	assert_int_equal(vfio_bind_under(*state, VF, false, &group, &error), 0);
	assert_string_equal(group.node.path, "/dev/vfio/12");
	assert_int_equal(group.node.major, 241);
	assert_int_equal(group.node.minor, 3);
	tree_run(*state, VF, "test ! -s driver/unbind");

	assert_true(vfio_is_driver("xe-vfio-pci"));
	assert_false(vfio_is_driver("mlx5_core"));
	assert_false(vfio_is_driver(""));
}

static void test_the_node_of_a_companion_is_not_the_functions(void **state)
{
	add_vf(*state, "igbvf");
	join_group(*state, VF);
	join_group(*state, PF);
	add_node(*state);
	assert_int_equal(vfio_group_read_under(*state, VF, &group), 0);
	assert_string_equal(group.node.path, "");
}

static void test_reset_is_written_if_there_is_one(void **state)
{
	add_vf(*state, VFIO_DRIVER);
	assert_int_equal(vfio_reset_under(*state, VF, NULL), 0);
	tree_run(*state, VF, "touch reset");
	assert_int_equal(vfio_reset_under(*state, VF, NULL), 0);
	tree_run(*state, VF, "grep -qx 1 reset && rm reset && mkdir reset");
	assert_int_equal(vfio_reset_under(*state, VF, &error), -EISDIR);
	assert_contains(error.message, "cannot reset " VF);
}

static void test_what_is_no_function_is_not_found(void **state)
{
	static const char *const addresses[] = { "0000:41:10.2", "", PF "/virtfn0" };

	add_vf(*state, "igbvf");
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		assert_int_equal(vfio_group_read_under(*state, addresses[i], &group), -ENODEV);
		assert_int_equal(vfio_reset_under(*state, addresses[i], NULL), -ENODEV);
	}
}

static void test_the_holder_of_a_node_is_named_as_plain_text(void **state)
{
	char path[PATH_MAX], expected[64];
	CLEANUP(fd_close) int fd = -1;

	TEXT_FORMAT(path, "%s/12", (const char *)*state);
	fd = open(path, O_CREAT | O_RDONLY | O_CLOEXEC, 0600);
	assert_true(fd >= 0);
	assert_int_equal(prctl(PR_SET_NAME, "a\033[2J\nb"), 0);
	TEXT_FORMAT(expected, "process %d (a?[2J?b) still has", getpid());
	assert_int_equal(vfio_explain_busy(path, &error), -EBUSY);
	assert_contains(error.message, expected);

	path[strlen(path) - 1] = '\0';
	assert_int_equal(vfio_explain_busy(path, &error), -EBUSY);
	assert_contains(error.message, "a process still has");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(test_without_an_iommu_nothing_is_bound),
		TREE_TEST(test_the_no_iommu_mode_is_no_iommu),
		TREE_TEST(test_without_an_iommu_consent_and_the_kernels_mode_are_needed),
		TREE_TEST(test_a_made_up_group_has_a_node_of_another_name),
		TREE_TEST(test_a_bridge_may_share_the_group_and_nothing_else),
		TREE_TEST(test_a_shared_group_is_refused_even_if_vfio_has_it),
		TREE_TEST(test_a_missing_module_is_named),
		TREE_TEST(test_a_failed_bind_returns_to_the_former_driver),
		TREE_TEST(test_a_vendors_variant_keeps_the_function),
		TREE_TEST(test_the_node_of_a_companion_is_not_the_functions),
		TREE_TEST(test_reset_is_written_if_there_is_one),
		TREE_TEST(test_what_is_no_function_is_not_found),
		TREE_TEST(test_the_holder_of_a_node_is_named_as_plain_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
