/* SPDX-License-Identifier: Apache-2.0 */
/* Which RDMA device is a bond's, and which devices can be lent with theirs or as theirs. */
#include "unit.h"

#include <net/if_arp.h>

#include "attach/kind_ops.h"
#include "kernel/scan/rdma_fitness.h"
#include "kernel/scan/scan_join.h"

#define BOND 9
#define FIRST "0000:3b:00.0"
#define SECOND "0000:3b:00.1"

static const struct rdma_device usable = { .name = "efa_0",
					   .port_count = 1,
					   .nodes = { { .path = "/dev/infiniband/uverbs0" } } };

static void test_bond_has_the_one_device_of_its_ports(void **state)
{
	struct link items[] = { { .ifindex = 2, .master = BOND, .parent = FIRST },
				{ .ifindex = 3, .master = BOND, .parent = SECOND },
				{ .ifindex = 4, .parent = "0000:5e:00.0" },
				{ .ifindex = BOND } };
	struct rdma_device ports[] = { { .pci = "0000:5e:00.0", .ifindex = 4 },
				       { .pci = FIRST },
				       { .pci = SECOND, .ifindex = 3 } };
	const struct links links = { .items = items, .count = ARRAY_SIZE(items) };
	struct rdma_devices devices = { ports, 1 };
	bool several;

	(void)state;
	assert_null(rdma_of_bond(&devices, &links, BOND, &several));
	assert_false(several);

	/* With no port active, and then with each in turn. */
	devices.count = 2;
	for (int active = 0; active <= 3; active += active ? 1 : 2) {
		ports[1].ifindex = active;
		assert_ptr_equal(rdma_of_bond(&devices, &links, BOND, &several), &ports[1]);
	}

	devices.count = 3;
	ports[1].ifindex = 2;
	assert_null(rdma_of_bond(&devices, &links, BOND, &several));
	assert_true(several);
	assert_contains(rdma_unfit_reason(&(struct device_info){ .has_several_rdma = true }, true,
					  RDMA_SHARED),
			"an RDMA device each");
}

static struct device_info scan_function(struct pci_function function)
{
	CLEANUP(scan_clear) struct scan scan = { 0 };

	assert_int_equal(scan_join(&(struct scan_input){ .functions = { &function, 1 } }, &scan),
			 0);
	assert_int_equal(scan.count, 1);
	return scan.items[0];
}

static const char *unavailable(const struct device_info *info, bool shared)
{
	return kind_ops[kind_select(DEVICE_TYPE_NETDEVICE, shared, info->hardware.link_type)]
		->unavailable(info, false);
}

static void test_only_a_driver_that_makes_no_link_is_lent_without_one(void **state)
{
	const struct device_info efa =
		scan_function((struct pci_function){ .address = FIRST, .driver = "efa" });
	const struct device_info away =
		scan_function((struct pci_function){ .address = FIRST, .driver = "mlx5_core" });

	(void)state;
	assert_int_equal(kind_select(DEVICE_TYPE_NETDEVICE, false, efa.hardware.link_type),
			 LEASE_RDMA);
	assert_int_equal(kind_select(DEVICE_TYPE_NETDEVICE, true, efa.hardware.link_type),
			 LEASE_HCA);
	assert_null(unavailable(&efa, false));
	assert_null(unavailable(&efa, true));
	assert_non_null(unavailable(&away, false));
	assert_non_null(unavailable(&away, true));
}

static void test_device_without_a_link_needs_an_rdma_pool_and_shared_mode(void **state)
{
	const struct device_info efa = { .hardware.link_type = LINK_TYPE_NONE, .rdma = usable };

	(void)state;
	assert_null(rdma_unfit_reason(&efa, true, RDMA_SHARED));
	assert_contains(rdma_unfit_reason(&efa, false, RDMA_ABSENT), "needs isRdma");
	assert_contains(rdma_unfit_reason(&efa, true, RDMA_EXCLUSIVE), "cannot change namespace");
}

static void test_intel_vf_is_told_apart_from_one_whose_module_is_missing(void **state)
{
	struct device_info vf = { .hardware = { .is_vf = true, .link_type = ARPHRD_ETHER },
				  .pf_driver = "ice" };
	const struct device_info other = { .hardware = vf.hardware, .pf_driver = "mlx5_core" };

	(void)state;
	assert_contains(rdma_misfit_reason(&vf, true, RDMA_SHARED), "only to PFs");
	assert_null(rdma_misfit_reason(&other, true, RDMA_SHARED));
	assert_string_equal(rdma_unfit_reason(&other, true, RDMA_SHARED), "it has no RDMA device");
	/* Intel's own driver, outside the kernel's tree, may give it one. */
	vf.rdma = usable;
	assert_null(rdma_unfit_reason(&vf, true, RDMA_SHARED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_bond_has_the_one_device_of_its_ports),
		cmocka_unit_test(test_only_a_driver_that_makes_no_link_is_lent_without_one),
		cmocka_unit_test(test_device_without_a_link_needs_an_rdma_pool_and_shared_mode),
		cmocka_unit_test(test_intel_vf_is_told_apart_from_one_whose_module_is_missing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
