/* SPDX-License-Identifier: Apache-2.0 */
#include "test_config.h"

#include "base/buffer.h"

static void test_files_without_content_give_the_defaults(void **state)
{
	static const char *const texts[] = {
		"",
		"\n\n",
		"# only a comment",
		"---\n",
		"---\n...\n",
		"{}",
		"\xef\xbb\xbf",
		"~",
		"---\n---\n",
		"pools:\npolicies:\nmetrics:\nsources:\n",
		"pools: []\nsources: {}",
		"sources:\n  nri:\n",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		CONFIG config = load(texts[i]);

		assert_strv(&config->metrics_listen, "127.0.0.1:9809");
		assert_strv(&config->cni_path, "/opt/cni/bin /usr/lib/cni /usr/libexec/cni");
		assert_string_equal(config->nri_socket, "/var/run/nri/nri.sock");
		assert_null(config->netns_dir);
		assert_int_equal(config->attach_timeout_usec, 60000000);
		assert_int_equal(config->pool_count + config->policy_count, 0);
	}
}

static void test_ways_of_saving_a_file_read_alike(void **state)
{
	static const char *const texts[] = {
		"pools:\r\n- name: p\r\n  selectors:\r\n    vendors: 8086\r\n",
		"pools:\r- name: p\r  selectors:\r    vendors: 8086\r",
		"\xef\xbb\xbfpools: {name: p, selectors: {vendors: '0x8086'}}",
		"%YAML 1.2\n---\n" SELECTORS("vendors: [8086]") "...\n",
		"---\n# head\n---\n" SELECTORS("vendors: !!str 8086") "---\n",
		"{\n\t\"pools\":[{\"name\":\"p\",\n\t\t\"selectors\":{\"vendors\":[\"8086\"]}}]\n}",
		"POOLS:\n\t\n\t# note\n- Name: p\t# note\n  selectors: {VENDORS: 8086}\t\n\t",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		CONFIG config = load(texts[i]);

		assert_int_equal(config->pool_count, 1);
		assert_strv(&config->pools[0].selectors.vendors, "8086");
	}
}

static void test_utf16_loads_in_both_byte_orders(void **state)
{
	static const uint16_t text[] = u"\ufeff" MATCH("matchLabels: {k: \u00e9\u20ac\U0001f680}");
	char bytes[sizeof(text) - 2];

	(void)state;
	for (size_t high = 0; high < 2; high++) {
		CONFIG config = NULL;

		for (size_t i = 0; i < sizeof(bytes) / 2; i++) {
			bytes[2 * i + high] = (char)(text[i] >> 8);
			bytes[2 * i + !high] = (char)text[i];
		}
		config = load_bytes(bytes, sizeof(bytes));
		assert_strv(&config->policies[0].labels.items[0].values, "\u00e9\u20ac\U0001f680");
		assert_bytes_refused(bytes, sizeof(bytes) - 1, "is not text");
	}
	assert_bytes_refused("a\0:\0", 4, "f:1:2: the byte 0x00 is not text");
	assert_bytes_refused("\xff\xfe\0\xd8:\0", 6, "f:1:1: the byte");
}

static void test_own_keys_override_merged_ones_in_any_spelling(void **state)
{
	CONFIG config = load(POLICY("namespaces: ml", "&a {pool: p, vlan: 1, maxTxRate: 1G},"
						      "&b {pool: p, vlan: 2, mtu: 9000},"
						      "{max_tx_rate: 2G, <<: [*a, *b]}, *b"));
	const struct interface *interfaces = config->policies[0].interfaces;

	(void)state;
	assert_int_equal(interfaces[2].settings.vf.value[VF_MAX_TX_RATE], 2000);
	assert_int_equal(interfaces[2].settings.vf.value[VF_VLAN], 1);
	assert_int_equal(interfaces[2].settings.mtu, 9000);
	assert_int_equal(interfaces[3].settings.vf.value[VF_VLAN], 2);
}

static void test_broken_yaml_is_refused_with_its_place(void **state)
{
	static const struct refusal cases[] = {
		{ "pools:\n\t- name: p\n", "f:2:1: a tab is not allowed here; indent with spaces" },
		{ "metrics:\n  listen: a\n\tb: c\n", "f:3:1: a tab" },
		{ "pools:\n-\tname: p\n", "f:2:2: a tab" },
		{ "pools:\r\npools:\r\n", "f:2:1: duplicate key \"pools\", first on line 1" },
		{ "cniPath: /a\ncni_path: /b",
		  "f:2:1: duplicate key \"cni_path\", first on line 1" },
		{ "{<<: {}, <<: {}}", "f:1:10: duplicate key \"<<\"" },
		{ "pools: []\n---\npolicies: []\n", "f:2:1: a second YAML document" },
		{ "pools: &a [*a]", "f:1:12: the alias \"a\" is inside its own anchor" },
		{ "&a {<<: *a}", "inside its own anchor" },
		{ "pools: [*-prod]", "f:1:9: there is no anchor \"-prod\"" },
		{ "pools: *", "put quotes around" },
		{ "<<: 5", "f:1:1: cannot merge \"5\"" },
		{ "cniPath: \"/a\\0b\"", "f:1:10: the text holds a NUL" },
		{ "a: b\n# caf\xe9\n", "f:2:6: the byte 0xe9 is not text" },
		{ "a: b\n\u00e9: \x1b\n", "f:2:4: control characters" },
		{ "pools: !include x", "f:1:8: the tag \"!include\"" },
		{ "cniPath: {{ path }}", "f:1:11: a map is used as a key" },
		{ "pools: [a\n", "from line 1; close each [" },
		{ "pools: \"a\n", "close the quotes" },
		{ "a: b\n  c: d\n", "f:2:4: not valid YAML" },
		{ "attachTimeout:\u00a05s\npools: []\n", "f:1:15: this is a no-break space" },
		{ "```yaml\npools: []\n```\n", "f:1:1: this is a Markdown fence" },
		{ "{\n  // note\n  \"pools\": []}", "f:2:3: // does not start a comment" },
		{ "// note\n{\n  \"pools\": []}", "f:1:1: // does not start a comment" },
		{ "# a\n%TAG !a! b\n---\n", "f:2:1: %TAG is not supported" },
		{ "- pools", "f:1:1: the file cannot be a list; expected a map" },
		{ "attachTimeout:5s", "the file cannot be \"attachTimeout:5s\"" },
		{ "\u00a0pools: []", "unknown key \"\\u00a0pools\"" },
	};

	(void)state;
	assert_all_refused(cases);
}

static void test_unknown_keys_get_a_suggestion_only_when_near(void **state)
{
	static const struct refusal cases[] = {
		{ "\npolices: []",
		  "f:2:1: unknown key \"polices\" in the file (did you mean \"policies\"?); the keys are metrics, " },
		{ INTERFACE("vlna: 1"), "(did you mean \"vlan\"?)" },
		{ INTERFACE("spoofCheck: on"), "(did you mean \"spoofChk\"?)" },
		{ MATCH("labels: {}"), "(did you mean \"matchLabels\"?)" },
		{ INTERFACE("placement: spred"), "(did you mean \"spread\"?)" },
		{ "zebra: 1", "unknown key \"zebra\" in the file; the keys" },
		{ "pools:\n  -name: p", "unknown key \"-name\"" },
	};

	(void)state;
	assert_all_refused(cases);
}

static void repeat(struct buffer *text, const char *part, size_t times)
{
	for (size_t i = 0; i < times; i++)
		buffer_add_text(text, part);
}

static void assert_nesting(size_t levels, const char *message)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	repeat(&text, "[", levels);
	repeat(&text, "]", levels);
	assert_refused(buffer_text(&text), message);
}

static void test_depth_is_limited_also_through_aliases(void **state)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	(void)state;
	assert_nesting(32, "the file cannot be a list");
	assert_nesting(33, "f:1:33: nested too deeply; the limit is 32 levels");
	assert_nesting(1000000, "f:1:33: nested too deeply");
	buffer_add_text(&text, "- &a0 []\n");
	for (int i = 1; i < 40; i++)
		buffer_printf(&text, "- &a%d [*a%d]\n", i, i - 1);
	assert_refused(buffer_text(&text), "f:32:3: nested too deeply");
}

static void test_aliases_cannot_expand_without_bound(void **state)
{
	CLEANUP(buffer_clear) struct buffer nodes = { 0 };
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	(void)state;
	buffer_add_text(&nodes, "- &a0 x\n");
	for (int i = 1; i < 20; i++)
		buffer_printf(&nodes, "- &a%d [*a%d, *a%d, *a%d]\n", i, i - 1, i - 1, i - 1);
	assert_refused(buffer_text(&nodes), "too many nodes; the limit is 1,000,000");

	buffer_add_text(&text, "cniPath: [&a ");
	repeat(&text, "x", 100000);
	repeat(&text, ", *a", 1000);
	buffer_add_text(&text, "]");
	assert_refused(buffer_text(&text), "too much text; the limit is 32 MiB");
}

static void test_four_mebibytes_load_and_one_more_byte_does_not(void **state)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CONFIG config = NULL;

	(void)state;
	repeat(&text, "# thirty-two bytes of a comment\n", 4 * 1024 * 1024 / 32);
	config = load(buffer_text(&text));
	assert_int_equal(config->pool_count, 0);
	buffer_add_text(&text, "\n");
	assert_refused(buffer_text(&text), "the limit is 4 MiB");
}

static void test_a_long_value_leaves_room_for_the_advice(void **state)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	(void)state;
	buffer_add_text(&text, "attachTimeout: ");
	repeat(&text, "\u20ac", 5000);
	assert_refused(buffer_text(&text), "\\u20ac...\"; expected a time");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_files_without_content_give_the_defaults),
		cmocka_unit_test(test_ways_of_saving_a_file_read_alike),
		cmocka_unit_test(test_utf16_loads_in_both_byte_orders),
		cmocka_unit_test(test_own_keys_override_merged_ones_in_any_spelling),
		cmocka_unit_test(test_broken_yaml_is_refused_with_its_place),
		cmocka_unit_test(test_unknown_keys_get_a_suggestion_only_when_near),
		cmocka_unit_test(test_depth_is_limited_also_through_aliases),
		cmocka_unit_test(test_aliases_cannot_expand_without_bound),
		cmocka_unit_test(test_four_mebibytes_load_and_one_more_byte_does_not),
		cmocka_unit_test(test_a_long_value_leaves_room_for_the_advice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
