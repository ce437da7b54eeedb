/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "kernel/link/uppers.h"
#include "unit.h"

#define PARENT "0000:41:00.0"

/* Whether a link whose IFLA_LINK is 2 counts as sitting on link 2. */
static bool is_upper(const char *kind, const char *parent, int32_t lower_nsid)
{
	struct link items[] = {
		{ .ifindex = 2, .kind = "ipoib", .parent = PARENT, .lower_nsid = -1 },
		{ .ifindex = 3, .lower = 2, .lower_nsid = lower_nsid },
	};
	const struct links links = { .items = items, .count = ARRAY_SIZE(items) };
	CLEANUP(uppers_clear) struct uppers uppers = { 0 };

	TEXT_COPY(items[1].kind, kind);
	TEXT_COPY(items[1].parent, parent);
	assert_int_equal(uppers_add_local(&links, &uppers), 0);
	return uppers.count == 1 && uppers.items[0].lower == 2 && uppers.items[0].ifindex == 3 &&
	       uppers.items[0].nsid == -1;
}

static void test_stacked_kinds_are_uppers(void **state)
{
	static const char *const kinds[] = { "vlan",   "macvlan", "macvtap",
					     "ipvlan", "ipvtap",  "macsec" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		assert_true(is_upper(kinds[i], "", -1));
}

static void test_peers_and_tunnels_are_not(void **state)
{
	static const char *const kinds[] = { "veth", "netkit", "vxcan", "gre", "ipip", "xfrm", "" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		assert_false(is_upper(kinds[i], "", -1));
}

static void test_ifindex_of_another_namespace_is_not_ours(void **state)
{
	(void)state;
	assert_false(is_upper("macvlan", "", 0));
}

static void test_ipoib_partition_must_share_the_device(void **state)
{
	(void)state;
	assert_true(is_upper("ipoib", PARENT, -1));
	assert_false(is_upper("ipoib", "0000:81:00.0", -1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_stacked_kinds_are_uppers),
		cmocka_unit_test(test_peers_and_tunnels_are_not),
		cmocka_unit_test(test_ifindex_of_another_namespace_is_not_ours),
		cmocka_unit_test(test_ipoib_partition_must_share_the_device),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
