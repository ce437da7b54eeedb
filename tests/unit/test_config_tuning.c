/* SPDX-License-Identifier: Apache-2.0 */
#include "test_config.h"

#include "base/buffer.h"
#include "base/json.h"
#include "model/tuning.h"

#define IN_POOL(pool, keys)                                       \
	"pools: [{name: p, selectors: {pfNames: a}, " pool "}]\n" \
	"policies: [{name: q, match: {namespaces: ml}, interfaces: [{pool: p, " keys "}]}]\n"
#define SHARED(keys) IN_POOL("mode: shared, rdmaHcaMax: 2", keys)
#define VFIO(keys) IN_POOL("deviceType: vfio-pci", keys)

/* As a lease stores it, after a copy and a trip through that format. */
static void assert_reads_as(const char *text, const char *expected)
{
	CONFIG config = load(text);
	CLEANUP(tuning_free) struct tuning *copy = NULL;
	CLEANUP(tuning_free) struct tuning *loaded = NULL;
	CLEANUP(json_free) struct json *json = json_new_object();
	CLEANUP(buffer_clear) struct buffer stored = { 0 };

	assert_int_equal(tuning_copy(first_interface(config)->settings.tuning, &copy), 0);
	tuning_to_json(copy, json, "first");
	assert_int_equal(tuning_from_json(json_get(json, "first"), &loaded), 0);
	tuning_to_json(loaded, json, "second");
	assert_int_equal(json_format(json_get(json, "second"), false, &stored), 0);
	assert_string_equal(buffer_text(&stored), expected);
}

static void test_keys_may_be_spelt_as_ethtool_spells_them(void **state)
{
	(void)state;
	assert_reads_as(
		INTERFACE(
			"ethtool: {rings: {rx: 1024, rx-mini: 0}, coalesce: {rx-usecs: 50, adaptive-tx: off}, features: {gro: off}}, gsoMaxSegs: 8"),
		"{\"rings\":{\"rx\":1024,\"rxMini\":0},\"coalesce\":{\"rxUsecs\":50,\"adaptiveTx\":0},\"link\":{\"gsoMaxSegs\":8},\"features\":{\"gro\":\"off\"}}");
	assert_reads_as(INTERFACE("irqAffinity: [8, 2-3, 4]"),
			"{\"features\":{},\"irq_cpus\":\"2-4,8\"}");
	assert_reads_as(INTERFACE("irqAffinity: workload"),
			"{\"features\":{},\"irqs_follow_workload\":true}");
	assert_reads_as(SHARED("ethtool: {features: {tso: true}}"),
			"{\"features\":{\"tso\":\"on\"}}");
}

static void test_an_interface_without_tuning_has_none(void **state)
{
	CONFIG config = load(INTERFACE("ethtool: {rings: {}}"));

	(void)state;
	assert_null(first_interface(config)->settings.tuning);
}

static void test_mistakes_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ INTERFACE("ethtool: {ring: {rx: 1}}"), "did you mean" },
		{ INTERFACE("ethtool: {rings: {combined: 1}}"),
		  "unknown key \"combined\" in rings" },
		{ INTERFACE("ethtool: {channels: {rx: -1}}"), "a whole number" },
		{ INTERFACE("ethtool: {coalesce: {adaptiveRx: 50}}"), "adaptiveRx cannot be" },
		{ INTERFACE("ethtool: {features: [gro]}"), "a map, such as" },
		{ INTERFACE("ethtool: {features: {gro: maybe}}"), "expected true or false" },
		{ INTERFACE("ethtool: {features: {'tx-*': false}}"), "is not a feature" },
		{ INTERFACE("gsoMaxSegs: 70000"), "from 1 to 65535" },
		{ INTERFACE("irqAffinity: 5-2"), "workload, or a list of CPUs" },
		{ INTERFACE("irqAffinity: [1, {}]"), "workload, or a list of CPUs" },
		{ INTERFACE("irqAffinity: "), "workload, or a list of CPUs" },
		{ SHARED("ethtool: {rings: {rx: 64}}"), "rings is a setting of the whole card" },
		{ SHARED("irqAffinity: 1"), "irqAffinity is a setting of the whole card" },
		{ VFIO("ethtool: {features: {gro: false}}"), "features needs a kernel interface" },
		{ VFIO("groMaxSize: 1000"), "groMaxSize needs a kernel interface" },
		{ POOL("mode: hostDevice, selectors: {ifNames: a}, pfMtu: 9000"), "remove pfMtu" },
		{ POOL("mode: hostDevice, selectors: {pfDevices: 158b}"), "pfDevices selects VFs" },
		{ POOL("selectors: {vendors: 8086, drivers: iavf}, pfMtu: 9000"),
		  "pfMtu does not know which PFs are meant, since drivers" },
	};

	(void)state;
	assert_all_refused(cases);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_keys_may_be_spelt_as_ethtool_spells_them),
		cmocka_unit_test(test_an_interface_without_tuning_has_none),
		cmocka_unit_test(test_mistakes_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
