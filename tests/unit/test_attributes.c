/* SPDX-License-Identifier: Apache-2.0 */
#include "link_reply.h"

#include <linux/if.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "kernel/link/attributes.h"
#include "kernel/link/features.h"
#include "kernel/netlink/message.h"

#define FEATURES \
	"\"features\":{\"wanted_on\":[\"a\",\"b\"],\"wanted_off\":[\"c\"],\"active\":[\"a\"]}"

static void format(const struct attributes *attributes, struct buffer *text)
{
	CLEANUP(json_free) struct json *json = json_new_object();

	attributes_to_json(attributes, json);
	assert_int_equal(json_format(json, false, text), 0);
}

static int load(const char *text, struct attributes **ret)
{
	CLEANUP(json_free) struct json *json = NULL;

	assert_int_equal(json_parse(text, strlen(text), &json, NULL), 0);
	return attributes_from_json(json, ret);
}

static void test_stored_form_survives_a_round_trip(void **state)
{
	static const char *const samples[] = {
		"{\"mtu\":1500,\"promisc\":1,\"alias\":\"up\",\"broadcast\":\"ff:ff:ff:ff:ff:ff\"," FEATURES
		"}",
		"{\"alias\":[97,255],\"broadcast\":\"\"," FEATURES "}",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		CLEANUP(attributes_free) struct attributes *attributes = NULL;
		CLEANUP(buffer_clear) struct buffer text = { 0 };

		assert_int_equal(load(samples[i], &attributes), 0);
		format(attributes, &text);
		assert_contains(buffer_text(&text), samples[i]);
	}
}

static void test_damaged_stored_form_is_refused(void **state)
{
	static const char *const samples[] = {
		"{}",
		"{\"alias\":\"\",\"broadcast\":\"\"}",
		"{\"alias\":\"\",\"broadcast\":\"zz\"," FEATURES "}",
		"{\"alias\":[256],\"broadcast\":\"\"," FEATURES "}",
		"{\"promisc\":2,\"alias\":\"\",\"broadcast\":\"\"," FEATURES "}",
		"{\"mtu\":\"1500\",\"alias\":\"\",\"broadcast\":\"\"," FEATURES "}",
	};
	struct attributes *attributes = NULL;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		assert_int_equal(load(samples[i], &attributes), -EINVAL);
	assert_null(attributes);
}

static void test_limit_that_an_old_kernel_lacks_is_not_stored(void **state)
{
	CLEANUP(netlink_message_free) struct nl_msg *reply = reply_new(2, ARPHRD_ETHER, IFF_NOARP);
	CLEANUP(attributes_free) struct attributes *attributes = NULL;
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	(void)state;
	nla_put_u32(reply, IFLA_GSO_MAX_SIZE, 65536);
	assert_int_equal(attributes_parse(nlmsg_hdr(reply), &attributes), 0);
	format(attributes, &text);
	assert_contains(buffer_text(&text), "\"gso_max_size\":65536");
	assert_contains(buffer_text(&text), "\"noarp\":1");
	assert_null(strstr(buffer_text(&text), "ipv4"));
}

static int compare_with(struct feature now)
{
	struct feature before = { "rx-lro", .wanted = true, .active = true };

	return features_compare(&(struct features){ &before, 1 }, &(struct features){ &now, 1 },
				NULL);
}

static void test_feature_differs_only_if_both_wish_and_effect_do(void **state)
{
	(void)state;
	assert_int_equal(compare_with((struct feature){ "rx-lro", true, false, false }), 0);
	assert_int_equal(compare_with((struct feature){ "rx-lro", false, true, false }), 0);
	assert_int_equal(compare_with((struct feature){ "rx-gro", false, false, false }), 0);
	assert_int_equal(compare_with((struct feature){ "rx-lro", false, false, false }), -EUCLEAN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_stored_form_survives_a_round_trip),
		cmocka_unit_test(test_damaged_stored_form_is_refused),
		cmocka_unit_test(test_limit_that_an_old_kernel_lacks_is_not_stored),
		cmocka_unit_test(test_feature_differs_only_if_both_wish_and_effect_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
