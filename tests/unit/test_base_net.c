/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>

#include "base/cleanup.h"
#include "base/net.h"
#include "unit.h"

static struct hwaddr mac(const char *text)
{
	struct hwaddr hwaddr;

	assert_int_equal(hwaddr_parse(text, &hwaddr), 0);
	return hwaddr;
}

static bool is_unicast(const char *text)
{
	const struct hwaddr hwaddr = mac(text);

	return hwaddr_is_unicast_mac(&hwaddr);
}

static bool contains(const char *prefix_value, const char *ip_value)
{
	struct prefix prefix;
	struct ip ip;

	assert_int_equal(prefix_parse(prefix_value, &prefix), 0);
	assert_int_equal(ip_parse(ip_value, &ip), 0);
	return prefix_contains(&prefix, &ip);
}

static void test_a_mac_is_written_in_one_form(void **state)
{
	static const char *const wrong[] = { "2:00", "02:", ":02", "0200", "02:0g", "02:0" };
	struct hwaddr hwaddr = mac("02-AB-cd:00-00-FF");

	(void)state;
	assert_string_equal(hwaddr_text(&hwaddr).text, "02:ab:cd:00:00:ff");
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(hwaddr_parse(wrong[i], &hwaddr), -EINVAL);
}

static void test_the_longest_hardware_address_fits_and_no_longer_one(void **state)
{
	const size_t length = (size_t)3 * HWADDR_MAX - 1;
	char text[3 * HWADDR_MAX + 3] = "";
	struct hwaddr hwaddr;

	(void)state;
	for (size_t i = 0; i < length + 3; i++)
		text[i] = "ab:"[i % 3];
	assert_int_equal(hwaddr_parse(text, &hwaddr), -EINVAL);
	text[length] = '\0';
	hwaddr = mac(text);
	assert_string_equal(hwaddr_text(&hwaddr).text, text);
}

static void test_zero_multicast_and_short_macs_are_not_unicast(void **state)
{
	(void)state;
	assert_true(is_unicast("02:00:00:00:00:01"));
	assert_false(is_unicast("00:00:00:00:00:00"));
	assert_false(is_unicast("01:00:5e:00:00:01"));
	assert_false(is_unicast("02:00:00:00:01"));
}

static void test_a_prefix_keeps_its_host_bits_until_asked(void **state)
{
	static const char *const wrong[] = { "192.0.2.1",  "192.0.2.1/", "192.0.2.1/33", "::/129",
					     "192.0.2/24", "/0",	 "::1/-1" };
	struct prefix prefix;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(prefix_parse(wrong[i], &prefix), -EINVAL);
	assert_int_equal(prefix_parse("2001:DB8:0::FF/121", &prefix), 0);
	assert_string_equal(prefix_text(&prefix).text, "2001:db8::ff/121");
	prefix = prefix_network(&prefix);
	assert_string_equal(prefix_text(&prefix).text, "2001:db8::80/121");
}

static void test_a_prefix_contains_only_its_own_family(void **state)
{
	(void)state;
	assert_true(contains("192.0.2.130/25", "192.0.2.255"));
	assert_false(contains("192.0.2.130/25", "192.0.2.127"));
	assert_true(contains("0.0.0.0/0", "203.0.113.1"));
	assert_false(contains("0.0.0.0/0", "::"));
}

static void test_link_names_are_those_that_the_kernel_keeps(void **state)
{
	static const char *const wrong[] = { "",    ".",   "..",    "a/b",
					     "a:1", "a b", "net%d", "sixteen-letters!" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(link_name_is_valid(wrong[i]));
	assert_true(link_name_is_valid("fifteen-letters"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_mac_is_written_in_one_form),
		cmocka_unit_test(test_the_longest_hardware_address_fits_and_no_longer_one),
		cmocka_unit_test(test_zero_multicast_and_short_macs_are_not_unicast),
		cmocka_unit_test(test_a_prefix_keeps_its_host_bits_until_asked),
		cmocka_unit_test(test_a_prefix_contains_only_its_own_family),
		cmocka_unit_test(test_link_names_are_those_that_the_kernel_keeps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
