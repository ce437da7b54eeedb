/* SPDX-License-Identifier: Apache-2.0 */
/* A function must not go to vfio-pci unless the way back is stored. A constructed tree covers the
 * sandbox's PCI devices, and the runtime directory has room for one small file. */
#include "../unit/pci_tree.h"

#include "attach/provision.h"
#include "base/error.h"
#include "kernel/pci/vfio.h"
#include "model/paths.h"

#define ADDRESS "0000:41:00.0"
#define RUNTIME_DIR "/run/small"
#define FILLER RUNTIME_DIR "/filler"
#define RECORD RUNTIME_DIR "/vfio/" ADDRESS ".json"
#define BIND "/sys/bus/pci/drivers/" VFIO_DRIVER "/bind"

static int set_up(void **state)
{
	const char *root;

	assert_non_null(getenv("VFPLUG_SANDBOX"));
	tree_setup(state);
	root = *state;
	/* With a driver and no link, it would count as in use. */
	tree_add(root, ADDRESS, "0x020000");
	tree_add_driver(root, VFIO_DRIVER);
	shell("mkdir -p %s/groups/12/devices && ln -s %s/groups/12 %s/bus/pci/devices/" ADDRESS
	      "/iommu_group",
	      root, root, root);
	shell("mount --bind %s/bus /sys/bus", root);
	shell("mkdir " RUNTIME_DIR " && mount -t tmpfs -o nr_blocks=1 tmpfs " RUNTIME_DIR);
	return 0;
}

static int tear_down(void **state)
{
	shell("umount /sys/bus " RUNTIME_DIR " && rmdir " RUNTIME_DIR);
	return tree_teardown(state);
}

static void test_a_full_disk_keeps_a_function_from_vfio(void **state)
{
	static const struct paths paths = { .runtime_dir = RUNTIME_DIR };
	struct provision provision = { PROVISION_BIND, &paths, .id = ADDRESS };
	struct error error;

	(void)state;
	shell("echo >" FILLER);
	assert_int_equal(provision_run(&provision, &error), -ENOSPC);
	assert_contains(error.message, RECORD);
	assert_false(provision.original_driver.known);
	shell("test ! -s " BIND);

	/* Plain files bind nothing, so with room it gets as far as that. */
	shell("rm " FILLER);
	assert_int_equal(provision_run(&provision, &error), -EIO);
	shell("grep -q " ADDRESS " " BIND);
	shell("test -s " RECORD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_a_full_disk_keeps_a_function_from_vfio, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
