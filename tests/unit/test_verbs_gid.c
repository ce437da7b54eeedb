/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include "kernel/rdma/verbs_gid.h"

static bool belongs(const char *text, int gid_ifindex, int ifindex)
{
	struct ip_address addresses[2] = { 0 };
	const struct gid_owner owner = { .ifindex = ifindex,
					 .mac = { 6, { 0x02, 0x11, 0x22, 0x33, 0x44, 0x55 } },
					 .addresses = { addresses, 2 } };
	struct ip gid;

	assert_int_equal(prefix_parse("192.0.2.1/24", &addresses[0].prefix), 0);
	assert_int_equal(prefix_parse("2001:db8::1/64", &addresses[1].prefix), 0);
	assert_int_equal(ip_parse(text, &gid), 0);
	return gid_belongs(&gid, gid_ifindex, &owner);
}

static void test_link_has_the_gids_of_its_addresses_and_its_mac(void **state)
{
	(void)state;
	assert_true(belongs("::ffff:192.0.2.1", 2, 2));
	assert_true(belongs("2001:db8::1", 2, 2));
	assert_true(belongs("fe80::11:22ff:fe33:4455", 2, 2));
}

static void test_gid_of_another_link_is_left_out_even_with_the_same_ifindex(void **state)
{
	(void)state;
	assert_false(belongs("::ffff:192.0.2.2", 2, 2));
	assert_false(belongs("::ffff:192.0.2.1", 3, 2));
}

static void test_infiniband_gid_has_no_link(void **state)
{
	(void)state;
	assert_true(belongs("fe80::2:c903:a1:b2c3", 0, 2));
	assert_true(belongs("::ffff:192.0.2.2", 3, 0));
}

static int rank(const char *text, bool roce_v2)
{
	struct ip gid;

	assert_int_equal(ip_parse(text, &gid), 0);
	return gid_rank(&gid, roce_v2);
}

static void test_routable_gid_is_preferred(void **state)
{
	(void)state;
	assert_true(rank("::ffff:192.0.2.1", true) > rank("2001:db8::1", true));
	assert_true(rank("2001:db8::1", true) > rank("fe80::1", true));
	assert_true(rank("fe80::1", true) > rank("::ffff:192.0.2.1", false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_routable_gid_is_preferred),
		cmocka_unit_test(test_link_has_the_gids_of_its_addresses_and_its_mac),
		cmocka_unit_test(test_gid_of_another_link_is_left_out_even_with_the_same_ifindex),
		cmocka_unit_test(test_infiniband_gid_has_no_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
