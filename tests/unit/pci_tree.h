/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* A constructed sysfs. The test's state is its root. */
#include "unit.h"

static inline int tree_setup(void **state)
{
	char root[] = "/tmp/vfplug-sysfs-XXXXXX";

	assert_non_null(mkdtemp(root));
	shell("mkdir -p %s/bus/pci/devices && touch %s/bus/pci/drivers_probe", root, root);
	*state = strdup(root);
	return 0;
}

static inline int tree_teardown(void **state)
{
	shell("rm -r %s", (const char *)*state);
	free(*state);
	return 0;
}

#define TREE_TEST(test) cmocka_unit_test_setup_teardown(test, tree_setup, tree_teardown)

/* Runs a command in the function's directory. */
static inline void tree_run(const char *root, const char *address, const char *command)
{
	shell("cd %s/bus/pci/devices/%s && %s", root, address, command);
}

static inline void tree_add(const char *root, const char *address, const char *class)
{
	shell("d=%s/bus/pci/devices/%s && mkdir $d && cd $d && echo %s > class && echo 0x8086 > vendor && echo 0x10c9 > device && echo -1 > numa_node && touch driver_override",
	      root, address, class);
}

static inline void tree_add_pf(const char *root, const char *address)
{
	tree_add(root, address, "0x020000");
	tree_run(root, address,
		 "echo 7 > sriov_totalvfs && echo 128 > sriov_offset && echo 2 > sriov_stride");
}

static inline void tree_add_vf(const char *root, const char *pf, int index, const char *address)
{
	tree_add(root, address, "0x020000");
	shell("cd %s/bus/pci/devices && ln -s ../%s %s/physfn && ln -s ../%s %s/virtfn%d && touch %s/sriov_vf_msix_count",
	      root, pf, address, address, pf, index, address);
}

static inline void tree_add_driver(const char *root, const char *driver)
{
	shell("d=%s/bus/pci/drivers/%s && mkdir -p $d && touch $d/bind $d/unbind", root, driver);
}

static inline void tree_bind(const char *root, const char *address, const char *driver)
{
	tree_add_driver(root, driver);
	shell("ln -s ../../drivers/%s %s/bus/pci/devices/%s/driver", driver, root, address);
}
