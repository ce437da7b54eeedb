/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include <net/if_arp.h>

#include "attach/kind_ops.h"
#include "base/buffer.h"

static void test_a_pool_and_a_link_type_make_one_kind(void **state)
{
	(void)state;
	assert_int_equal(kind_select(DEVICE_TYPE_NETDEVICE, false, ARPHRD_ETHER), LEASE_LINK);
	assert_int_equal(kind_select(DEVICE_TYPE_NETDEVICE, false, ARPHRD_INFINIBAND), LEASE_LINK);
	assert_int_equal(kind_select(DEVICE_TYPE_VFIO, false, ARPHRD_ETHER), LEASE_VFIO);
	assert_int_equal(kind_select(DEVICE_TYPE_NETDEVICE, true, ARPHRD_ETHER), LEASE_MACVLAN);
	assert_int_equal(kind_select(DEVICE_TYPE_NETDEVICE, true, ARPHRD_INFINIBAND), LEASE_HCA);
}

static void assert_steps(enum lease_kind kind, const char *wanted)
{
	CLEANUP(buffer_clear) struct buffer names = { 0 };

	for (size_t i = 0; i < step_count; i++)
		if (lease_has_step(&(struct lease){ .kind = kind }, &steps[i]))
			buffer_printf(&names, "%s%s", names.length ? " " : "", steps[i].step->name);
	assert_string_equal(names.data, wanted);
}

static void test_each_kind_has_its_steps_in_order(void **state)
{
	(void)state;
	assert_steps(
		LEASE_LINK,
		"record mark host-addresses names attributes programs guid vf mac rdma-home move rdma counters tuning bond vrf sysctls up interrupts ipam addresses routes announce verbs commit");
	assert_steps(LEASE_VFIO, "record vfio vf mac ipam commit");
	assert_steps(
		LEASE_MACVLAN,
		"record macvlan counters tuning vrf sysctls up ipam addresses routes announce verbs commit");
	assert_steps(LEASE_RDMA, "record rdma-home ipam verbs commit");
	assert_steps(LEASE_HCA, "record ipam verbs commit");
}

static void test_only_a_macvlan_needs_the_link_of_its_hca_up(void **state)
{
	const struct device_info down = { .ifindex = 2 };

	(void)state;
	assert_string_equal(macvlan_ops.unavailable(&down, false), "its link is down");
	assert_null(hca_ops.unavailable(&down, false));
}

static void test_a_new_device_may_still_get_its_link(void **state)
{
	const struct device_info info = { .ifindex = 0 };

	(void)state;
	assert_null(link_ops.unavailable(&info, true));
	assert_string_equal(link_ops.unavailable(&info, false), "it has no link on the host");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_pool_and_a_link_type_make_one_kind),
		cmocka_unit_test(test_each_kind_has_its_steps_in_order),
		cmocka_unit_test(test_only_a_macvlan_needs_the_link_of_its_hca_up),
		cmocka_unit_test(test_a_new_device_may_still_get_its_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
