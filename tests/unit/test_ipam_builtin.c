/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include "base/error.h"
#include "base/json.h"
#include "ipam/block_lease.h"
#include "ipam/builtin.h"
#include "ipam/choice.h"

static struct ip ip_of(const char *text)
{
	struct ip ip;

	assert_int_equal(ip_parse(text, &ip), 0);
	return ip;
}

static void test_a_range_has_what_its_holes_leave(void **state)
{
	static const struct {
		const char *text, *first, *last;
		uint64_t size;
	} cases[] = {
		{ "{\"subnet\":\"192.0.2.0/24\"}", "192.0.2.2", "192.0.2.254", 253 },
		{ "{\"subnet\":\"192.0.2.0/30\"}", "192.0.2.2", "192.0.2.2", 1 },
		{ "{\"subnet\":\"192.0.2.0/24\",\"gateway\":\"192.0.2.254\"}", "192.0.2.1",
		  "192.0.2.253", 253 },
		{ "{\"subnet\":\"192.0.2.0/24\",\"exclude\":[\"192.0.2.0/25\",\"192.0.2.100-192.0.2.130\",\"192.0.2.254\"]}",
		  "192.0.2.131", "192.0.2.253", 123 },
		{ "{\"subnet\":\"255.255.255.0/24\"}", "255.255.255.2", "255.255.255.254", 253 },
		{ "{\"ranges\":[[{\"subnet\":\"198.51.100.0/29\"},{\"subnet\":\"192.0.2.0/29\"}]]}",
		  "198.51.100.2", "192.0.2.6", 10 },
		{ "{\"subnet\":\"2001:db8::/120\"}", "2001:db8::2", "2001:db8::ff", 254 },
		{ "{\"subnet\":\"2001:db8::/32\",\"exclude\":[\"2001:db8::/64\"]}",
		  "2001:db8:0:1::", "2001:db8:0:1::ffff:ffff", RANGE_SIZE_MAX },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(builtin_clear) struct builtin builtin = { 0 };
		const struct range *range;

		assert_int_equal(builtin_parse(cases[i].text, &builtin, NULL), 0);
		range = builtin.ranges;
		assert_int_equal(range->size, cases[i].size);
		assert_string_equal(ip_text(&range->spans[0].first).text, cases[i].first);
		assert_string_equal(ip_text(&range->spans[range->span_count - 1].last).text,
				    cases[i].last);
	}
}

#define WITH(text) "{\"subnet\":\"192.0.2.0/24\"," text "}"

static void test_bad_settings_are_refused_with_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "{}", "list of lists" },
		{ "{\"ranges\":[{\"subnet\":\"192.0.2.0/24\"}]}", "list of lists" },
		{ "{\"ranges\":[[\"192.0.2.0/24\"]]}", "list of lists" },
		{ "{\"ranges\":[[{}]]}", "subnet is missing" },
		{ "{\"subnet\":\"192.0.2.1/24\"}", "expected 192.0.2.0/24" },
		{ "{\"subnet\":\"169.254.8.0/24\"}", "link-local" },
		{ "{\"subnet\":\"fe80::/64\"}", "link-local" },
		{ "{\"subnet\":\"0.0.0.0/0\"}", "loopback" },
		{ "{\"subnet\":\"239.0.0.0/24\"}", "multicast" },
		{ "{\"subnet\":\"ff02::/64\"}", "multicast" },
		{ "{\"subnet\":\"192.0.2.0/31\"}", "has no address left" },
		{ "{\"subnet\":\"\\u001b[2J\"}", "\"\\x1b[2J\"" },
		{ "{\"ranges\":[[{\"subnet\":\"192.0.2.0/24\"},{\"subnet\":\"2001:db8::/64\"}]]}",
		  "cannot mix" },
		{ "{\"gateway\":\"192.0.2.1\",\"ranges\":[[{\"subnet\":\"192.0.2.0/24\"}]]}",
		  "gateway belongs beside a subnet" },
		{ WITH("\"ranges\":[[{\"subnet\":\"192.0.2.128/25\"}]]"),
		  "overlaps an earlier one" },
		{ WITH("\"rangeStart\":\"192.0.2.9\",\"rangeEnd\":\"192.0.2.8\""),
		  "not before rangeStart" },
		{ WITH("\"gateway\":\"fe80::1\""), "the subnet's family" },
		{ WITH("\"exclude\":\"192.0.2.9\""), "expected a list" },
		{ WITH("\"exclude\":[\"192.0.2.9-192.0.2.8\"]"), "FIRST-LAST" },
		{ WITH("\"exclude\":[\"192.0.3.9\"]"), "addresses of a subnet" },
		{ WITH("\"exclude\":[\"::/0\"]"), "addresses of a subnet" },
		{ WITH("\"dataDir\":\"/x\""), "unknown key \"dataDir\"" },
		{ WITH("\"blockSize\":3"), "1, 2, 4" },
		{ WITH("\"blockSize\":128"), "1, 2, 4" },
		{ WITH("\"spare\":-1"), "0 to 1024" },
		{ WITH("\"space\":\"../x\""), "lower-case" },
		{ WITH("\"reclaimAfter\":\"10\""), "such as 90s" },
		{ WITH("\"probe\":\"no\""), "true or false" },
		{ WITH("\"routes\":[{\"to\":\"default\"}]"), "unknown key \"to\"" },
		{ WITH("\"routes\":[{\"dst\":\"x\"}]"), "the routes of ipam are wrong" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(builtin_clear) struct builtin builtin = { 0 };
		struct error error;

		assert_int_equal(builtin_parse(cases[i][0], &builtin, &error), -EINVAL);
		assert_contains(error.message, cases[i][1]);
	}
}

static void test_a_freed_address_is_given_last(void **state)
{
	static const char *const order[] = { "192.0.2.4", "192.0.2.5", "192.0.2.6", "192.0.2.3",
					     "192.0.2.2" };
	CLEANUP(builtin_clear) struct builtin builtin = { 0 };
	CLEANUP(blocks_clear) struct blocks blocks = { 0 };
	struct freed freed = { 0 };
	struct ip ip;

	(void)state;
	assert_int_equal(builtin_parse("{\"subnet\":\"192.0.2.0/29\"}", &builtin, NULL), 0);
	for (size_t i = 3; i < ARRAY_SIZE(order); i++) {
		struct chunk chunk;

		ip = ip_of(order[i]);
		chunk = chunk_of_ip(&ip);
		freed_note(&freed, &(struct ip_set){ &chunk, 1 }, &blocks.used);
	}
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		assert_true(choice_in_range(&blocks, &freed, builtin.ranges, &ip));
		assert_string_equal(ip_text(&ip).text, order[i]);
		assert_int_equal(ip_set_add(&blocks.used, chunk_of_ip(&ip)), 0);
	}
	assert_false(choice_in_range(&blocks, &freed, builtin.ranges, &ip));
}

static void test_a_block_has_one_name(void **state)
{
	static const char *const cases[][2] = {
		{ "lab-1.192.0.2.16-28", "192.0.2.16/28" },
		{ "lab-1.2001-db8-0-0-0-0-0-40-122", "2001:db8::40/122" },
		{ "lab-1.2001-0db8-0-0-0-0-0-40-122", NULL },
		{ "lab-1.192.0.2.17-28", NULL },
		{ "lab-1.192.0.2.0-24", NULL },
		{ "lab-2.192.0.2.16-28", NULL },
		{ "lab-1", NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(json_free) struct json *object = json_new_object();
		struct prefix block;

		json_add_text(json_add_object(object, "metadata"), "name", cases[i][0]);
		assert_int_equal(block_lease_prefix(object, "lab-1", &block),
				 cases[i][1] ? 0 : -EINVAL);
		if (cases[i][1])
			assert_string_equal(prefix_text(&block).text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_range_has_what_its_holes_leave),
		cmocka_unit_test(test_bad_settings_are_refused_with_the_cause),
		cmocka_unit_test(test_a_freed_address_is_given_last),
		cmocka_unit_test(test_a_block_has_one_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
