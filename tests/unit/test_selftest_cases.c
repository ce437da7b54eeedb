/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/cases.h"
#include "unit.h"

#include "base/buffer.h"
#include "base/json.h"

static struct json *add_interface(struct json *interfaces, const char *pool,
				  const struct settings *settings)
{
	struct json *row = json_add_object(interfaces, NULL);

	json_add_text(row, "pool", pool);
	settings_to_json(settings, json_add_object(row, "settings"));
	return row;
}

static void assert_cases(const struct json *interfaces, const char *expected)
{
	CLEANUP(test_cases_clear) struct test_cases cases = { 0 };
	CLEANUP(buffer_clear) struct buffer titles = { 0 };

	assert_int_equal(test_cases_make(interfaces, "fast", &cases), 0);
	for (size_t i = 2; i < cases.count; i++)
		buffer_printf(&titles, "%s;", cases.items[i].title);
	assert_string_equal(buffer_text(&titles), expected);
}

static void test_a_hundred_vlans_are_one_case(void **state)
{
	CLEANUP(json_free) struct json *interfaces = json_new_array();
	struct settings settings = { .mtu = 9000, .vf.present[VF_VLAN] = true };

	(void)state;
	for (uint32_t id = 100; id < 200; id++) {
		settings.vf.value[VF_VLAN] = id;
		add_interface(interfaces, "fast", &settings);
	}
	settings.vf.present[VF_VLAN_PROTO] = true;
	settings.vf.value[VF_VLAN_PROTO] = 0x88a8;
	add_interface(interfaces, "fast", &settings);
	add_interface(interfaces, "other", &(struct settings){ .mtu = 1400 });
	assert_cases(interfaces, "vlan=100;mtu=9000;vlan=199 vlanProto=802.1ad;"
				 "vlan=100 mtu=9000;vlan=199 vlanProto=802.1ad mtu=9000;");
}

static void test_what_a_pod_may_ask_for_is_tried_too(void **state)
{
	CLEANUP(json_free) struct json *interfaces = json_new_array();
	struct json *row = add_interface(interfaces, "fast",
					 &(struct settings){ .vf.present[VF_MAX_TX_RATE] = true,
							     .vf.value[VF_MAX_TX_RATE] = 50 });

	(void)state;
	json_add_flag(row, "mac", true);
	json_add_flag(row, "asks_min_tx_rate", true);
	json_add_flag(row, "asks_max_tx_rate", true);
	assert_cases(interfaces, "minTxRate=50;maxTxRate=50;mac;minTxRate=50 maxTxRate=50 mac;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_hundred_vlans_are_one_case),
		cmocka_unit_test(test_what_a_pod_may_ask_for_is_tried_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
