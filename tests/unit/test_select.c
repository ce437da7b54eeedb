/* SPDX-License-Identifier: Apache-2.0 */
#include <net/if_arp.h>

#include "base/cleanup.h"
#include "config/config.h"
#include "plan/select.h"
#include "unit.h"

#define STRV(...)                                                                  \
	{                                                                          \
		(char *[]){ __VA_ARGS__ }, ARRAY_SIZE(((char *[]){ __VA_ARGS__ })) \
	}
#define PF(name, first, last)                                 \
	{                                                     \
		&(struct pf_selector){ name, first, last }, 1 \
	}
#define SELECTS(mode, hardware, ...) selects(mode, &(hardware), (struct selectors){ __VA_ARGS__ })

static const struct hardware vf = {
	.id = "0000:41:10.0",
	.pci = "0000:41:10.0",
	.vendor = 0x15b3,
	.device = 0x1e,
	.driver = "mlx5_core",
	.name = "ens1v3",
	.link_type = ARPHRD_ETHER,
	.is_vf = true,
	.vf_index = 3,
	.pf_pci = "0000:41:00.0",
	.pf_name = "ens1",
	.pf_device = 0x1d,
};
static const struct hardware pf = {
	.id = "0000:41:00.0",
	.pci = "0000:41:00.0",
	.vendor = 0x15b3,
	.name = "ens1",
	.link_type = ARPHRD_ETHER,
};
static const struct hardware veth = { .id = "v0", .driver = "veth", .name = "v0" };

static bool selects(enum pool_mode mode, const struct hardware *hardware,
		    struct selectors selectors)
{
	struct pool pool = { .mode = mode, .selectors = selectors };

	return select_pool(&(struct config){ .pools = &pool, .pool_count = 1 }, hardware);
}

static void test_every_key_must_hold_and_any_value_may(void **state)
{
	(void)state;
	assert_true(SELECTS(POOL_SRIOV, vf, .vendors = STRV("8086", "15b3"),
			    .devices = STRV("001e"), .drivers = STRV("mlx5_core"),
			    .pci_addresses = STRV("0000:41:10.0"), .link_types = STRV("ether"),
			    .if_names = STRV("ens1v*"), .pf_names = PF("ens1", 0, UINT32_MAX),
			    .root_devices = PF("0000:41:00.0", 3, 3)));
	assert_false(SELECTS(POOL_SRIOV, vf, .vendors = STRV("15b3"), .devices = STRV("101e")));
	assert_false(SELECTS(POOL_SRIOV, vf, .vendors = STRV("8086")));
	assert_false(SELECTS(POOL_SRIOV, vf, .drivers = STRV("iavf")));
	assert_false(SELECTS(POOL_SRIOV, vf, .pci_addresses = STRV("0000:41:00.0")));
	assert_false(SELECTS(POOL_SRIOV, vf, .link_types = STRV("infiniband")));
	assert_false(SELECTS(POOL_SRIOV, vf, .if_names = STRV("ens1")));
	assert_false(SELECTS(POOL_SRIOV, vf, .pf_names = PF("ens1", 0, 2)));
	assert_false(SELECTS(POOL_SRIOV, vf, .root_devices = PF("0000:41:00.0", 4, 7)));
}

static void test_selector_on_what_a_device_lacks_does_not_hold(void **state)
{
	struct hardware nameless = vf;

	(void)state;
	nameless.name[0] = '\0';
	assert_false(SELECTS(POOL_SRIOV, nameless, .if_names = STRV("*")));
	assert_false(SELECTS(POOL_HOST_DEVICE, veth, .vendors = STRV("0000")));
	assert_false(SELECTS(POOL_HOST_DEVICE, pf, .pf_names = PF("ens1", 0, UINT32_MAX)));
	assert_true(SELECTS(POOL_HOST_DEVICE, veth, .drivers = STRV("veth")));
}

static void test_first_pool_of_the_right_mode_wins(void **state)
{
	struct pool pools[] = {
		{ .mode = POOL_HOST_DEVICE, .selectors.vendors = STRV("15b3") },
		{ .mode = POOL_SRIOV, .selectors.vendors = STRV("15b3") },
		{ .mode = POOL_SRIOV, .selectors.if_names = STRV("*") },
	};
	const struct config config = { .pools = pools, .pool_count = ARRAY_SIZE(pools) };

	(void)state;
	assert_ptr_equal(select_pool(&config, &pf), &pools[0]);
	assert_ptr_equal(select_pool(&config, &vf), &pools[1]);
	assert_null(select_pool(&config, &veth));
}

static void test_vfs_are_made_only_on_a_pf_that_a_pool_names(void **state)
{
	struct pool pools[] = {
		{ .num_vfs = -1, .selectors.pf_names = PF("ens1", 0, 3) },
		{ .num_vfs = 2, .selectors.vendors = STRV("15b3") },
		{ .num_vfs = 4,
		  .selectors = { .pf_names = PF("ens1", 0, 3), .vendors = STRV("8086") } },
		{ .num_vfs = 8,
		  .selectors = { .pf_names = PF("ens1", 4, 7), .devices = STRV("001e") } },
	};
	const struct config config = { .pools = pools, .pool_count = ARRAY_SIZE(pools) };

	(void)state;
	assert_int_equal(select_num_vfs(&config, &pf), 8);
	assert_int_equal(select_num_vfs(&config, &veth), -1);
}

static void test_a_pf_is_matched_by_its_ids_or_those_of_its_vfs_to_be(void **state)
{
	struct pool pools[] = {
		{ .num_vfs = 1, .pf_mtu = 9216, .selectors.devices = STRV("001d") },
		{ .num_vfs = 2, .pf_mtu = 9216, .selectors.pf_devices = STRV("001e") },
		{ .num_vfs = 3,
		  .pf_mtu = 4000,
		  .selectors = { .devices = STRV("001e"), .pf_devices = STRV("001d") } },
		{ .num_vfs = 4, .pf_mtu = 9000, .selectors.vendors = STRV("15b3") },
		{ .num_vfs = 5, .selectors.pf_names = PF("ens1", 0, 3) },
	};
	struct config config = { .pools = pools, .pool_count = ARRAY_SIZE(pools) - 1 };
	struct hardware able = pf;

	(void)state;
	able.device = 0x1d;
	assert_int_equal(select_num_vfs(&config, &able), -1);
	able.vf_device = 0x1e;
	assert_int_equal(select_num_vfs(&config, &able), 3);
	assert_int_equal(select_pf_mtu(&config, &able), 9000);
	assert_ptr_equal(select_pool(&config, &vf), &pools[2]);
	assert_false(select_names_pf(&config, &able));

	config.pool_count++;
	assert_int_equal(select_num_vfs(&config, &able), 5);
	assert_true(select_names_pf(&config, &able));
}

static void test_a_device_is_selected_as_it_was_before_the_daemon_changed_it(void **state)
{
	struct pool pools[] = {
		{ .selectors = { .drivers = STRV("iavf") } },
		{ .selectors = { .drivers = STRV("mlx5_core") } },
		{ .mode = POOL_HOST_DEVICE, .selectors = { .if_names = STRV("*") } },
	};
	const struct config config = { .pools = pools, .pool_count = ARRAY_SIZE(pools) };
	const struct original_driver iavf = { .known = true, .driver = "iavf" },
				     other = { .known = true, .driver = "ixgbevf" }, none = { 0 };
	const struct hardware stray = { .name = "vfplug0123abcd" }, own = { .name = "vfplug0" };

	(void)state;
	assert_ptr_equal(select_pool_as_found(&config, &vf, &iavf), &pools[0]);
	assert_ptr_equal(select_pool_as_found(&config, &vf, &other), &pools[1]);
	assert_ptr_equal(select_pool_as_found(&config, &own, &none), &pools[2]);
	assert_null(select_pool_as_found(&config, &stray, &none));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_key_must_hold_and_any_value_may),
		cmocka_unit_test(test_selector_on_what_a_device_lacks_does_not_hold),
		cmocka_unit_test(test_first_pool_of_the_right_mode_wins),
		cmocka_unit_test(test_vfs_are_made_only_on_a_pf_that_a_pool_names),
		cmocka_unit_test(test_a_pf_is_matched_by_its_ids_or_those_of_its_vfs_to_be),
		cmocka_unit_test(test_a_device_is_selected_as_it_was_before_the_daemon_changed_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
