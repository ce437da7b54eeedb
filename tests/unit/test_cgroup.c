/* SPDX-License-Identifier: Apache-2.0 */

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "kernel/ns/cgroup.h"
#include "pci_tree.h"

#define PID 42

static struct error error;

/* The root stands for both procfs and the hierarchy. */
static void add_hierarchy(const char *root, const char *cgroup)
{
	shell("cd %s && mkdir -p self 42 pods/a/b system/vfplug && echo 0::/system/vfplug > self/cgroup && printf '1:name=x:/y\\n0::%s\\n' > 42/cgroup && echo cpu rdma misc > cgroup.controllers && echo cpu rdma > cgroup.subtree_control && touch pods/cgroup.subtree_control pods/a/cgroup.subtree_control pods/a/rdma.max pods/a/b/cgroup.subtree_control pods/a/b/rdma.max",
	      root, cgroup);
}

static int limit(const char *root, const char *device, uint32_t handles, uint32_t objects)
{
	return cgroup_limit_rdma_under(root, root, PID, device, handles, objects, &error);
}

static void assert_holds(const char *root, const char *file, const char *expected)
{
	char value[128] = "";

	assert_int_equal(file_read_value(value, sizeof(value), "%s/%s", root, file), 0);
	assert_string_equal(value, expected);
}

static size_t count_warnings(void)
{
	CLEANUP(buffer_clear) struct buffer lines = { 0 };
	size_t count = 0;

	log_recent(&lines);
	for (const char *at = buffer_text(&lines); (at = strstr(at, "may crash")); at++)
		count++;
	return count;
}

/* It runs first, since a process warns only once. */
static void test_a_kernel_that_keeps_stale_limits_gets_one_warning(void **state)
{
	const char *root = *state;

	add_hierarchy(root, "/pods/a");
	shell("touch %s/pods/a/rdma.peak", root);
	assert_int_equal(limit(root, "rxe0", 1, 1), 0);
	assert_int_equal(count_warnings(), 0);
	shell("rm %s/pods/a/rdma.peak", root);
	assert_int_equal(limit(root, "rxe0", 1, 1), 0);
	assert_int_equal(limit(root, "rxe1", 1, 1), 0);
	assert_int_equal(count_warnings(), 1);
}

static void test_the_controller_is_turned_on_above_the_cgroup_only(void **state)
{
	add_hierarchy(*state, "/pods/a/b");
	assert_int_equal(limit(*state, "mlx5_0", 2, 1000), 0);
	assert_holds(*state, "cgroup.subtree_control", "cpu rdma");
	assert_holds(*state, "pods/cgroup.subtree_control", "+rdma");
	assert_holds(*state, "pods/a/cgroup.subtree_control", "+rdma");
	assert_holds(*state, "pods/a/rdma.max", "");
	assert_holds(*state, "pods/a/b/cgroup.subtree_control", "");
	assert_holds(*state, "pods/a/b/rdma.max", "mlx5_0 hca_handle=2 hca_object=1000");
}

static void test_zero_and_what_the_kernel_cannot_count_are_no_limit(void **state)
{
	add_hierarchy(*state, "/pods/a");
	assert_int_equal(limit(*state, "rxe0", 0, UINT32_MAX), 0);
	assert_holds(*state, "pods/a/rdma.max", "rxe0 hca_handle=max hca_object=max");
}

static void test_the_hosts_cgroups_are_refused(void **state)
{
	static const char *const cgroups[] = { "/", "/system", "/system/vfplug" };

	for (size_t i = 0; i < ARRAY_SIZE(cgroups); i++) {
		add_hierarchy(*state, cgroups[i]);
		assert_int_equal(limit(*state, "rxe0", 1, 1), -EPERM);
		assert_contains(error.message, "no cgroup of its own");
	}
	add_hierarchy(*state, "/../pods");
	assert_int_equal(limit(*state, "rxe0", 1, 1), -EXDEV);
}

static void test_what_is_lacking_is_named(void **state)
{
	const char *root = *state;

	add_hierarchy(root, "/pods/a");
	assert_int_equal(limit(root, "rxe0 hca_handle=1", 1, 1), -EINVAL);
	shell("rm %s/pods/cgroup.subtree_control", root);
	assert_int_equal(limit(root, "rxe0", 1, 1), -ENOENT);
	assert_contains(error.message, "cannot turn the rdma controller on");
	shell("rm -r %s/42", root);
	assert_int_equal(limit(root, "rxe0", 1, 1), -ESRCH);
	shell("echo cpu misc > %s/cgroup.controllers", root);
	assert_int_equal(limit(root, "rxe0", 1, 1), -EOPNOTSUPP);
	assert_contains(error.message, "the rdma controller");
	shell("rm %s/cgroup.controllers", root);
	assert_int_equal(limit(root, "rxe0", 1, 1), -EOPNOTSUPP);
	assert_contains(error.message, "cgroup v2");
	assert_holds(root, "pods/a/rdma.max", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(test_a_kernel_that_keeps_stale_limits_gets_one_warning),
		TREE_TEST(test_the_controller_is_turned_on_above_the_cgroup_only),
		TREE_TEST(test_zero_and_what_the_kernel_cannot_count_are_no_limit),
		TREE_TEST(test_the_hosts_cgroups_are_refused),
		TREE_TEST(test_what_is_lacking_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
