/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/plan.h"
#include "unit.h"

struct world {
	char *namespaces[2];
	struct address address;
	struct interface interfaces[2];
	struct policy policies[2];
	struct config config;
	struct labels labels;
	struct labels annotations;
	struct subject subject;
	struct plan plan;
	struct error error;
};

/* The second policy is there for a test to count in. */
static int set_up(void **state)
{
	struct world *world = calloc(1, sizeof(*world));

	world->namespaces[0] = "ml";
	world->namespaces[1] = "team-*";
	for (size_t i = 0; i < 2; i++) {
		world->interfaces[i] = (struct interface){ .pool = "fast",
							   .count = 1,
							   .request = { "ask", true, true, true,
									true, .max_count = 3 } };
		world->policies[i] = (struct policy){ .name = i ? "q" : "p",
						      .namespaces = { world->namespaces, 2 },
						      .interfaces = &world->interfaces[i],
						      .interface_count = 1 };
	}
	world->config = (struct config){ .policies = world->policies, .policy_count = 1 };
	world->subject = (struct subject){ .namespace = "ml",
					   .labels = &world->labels,
					   .annotations = &world->annotations };
	*state = world;
	return 0;
}

static int tear_down(void **state)
{
	struct world *world = *state;

	plan_clear(&world->plan);
	labels_clear(&world->labels);
	labels_clear(&world->annotations);
	free(world);
	return 0;
}

#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static int match(struct world *world)
{
	plan_clear(&world->plan);
	return plan_match(&world->config, &world->subject, NULL, &world->plan, &world->error);
}

static int ask(struct world *world, const char *text)
{
	assert_int_equal(labels_set(&world->annotations, "ask", text), 0);
	return match(world);
}

static void expect_refusal(struct world *world, const char *text, int code, const char *reason)
{
	assert_int_equal(ask(world, text), code);
	assert_int_equal(world->plan.count, 0);
	assert_contains(world->error.message, "policy \"p\" refuses annotation ask");
	assert_contains(world->error.message, reason);
}

static void set_rate(struct world *world, enum vf_setting setting, uint32_t rate_mbps)
{
	world->interfaces[0].settings.vf.present[setting] = true;
	world->interfaces[0].settings.vf.value[setting] = rate_mbps;
}

static void test_operators_mean_what_they_do_in_kubernetes(void **state)
{
	static const char *const values[] = { NULL, "a", "z", "" };
	static const bool holds[][4] = {
		[LABEL_IN] = { false, true, false, false },
		[LABEL_NOT_IN] = { true, false, true, true },
		[LABEL_EXISTS] = { false, true, true, true },
		[LABEL_DOES_NOT_EXIST] = { true, false, false, false },
	};
	struct requirement requirement = { "k", LABEL_IN, { (char *[]){ "b", "a" }, 2 } };
	struct world *world = *state;

	world->config.policy_count = 2;
	for (size_t i = 0; i < 2; i++) {
		world->policies[i].labels.items = &requirement;
		world->policies[i].labels.count = 1;
	}
	for (; requirement.op <= LABEL_DOES_NOT_EXIST; requirement.op++) {
		CLEANUP(strv_clear) struct strv keys = { 0 };

		labels_clear(&world->labels);
		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			if (values[i])
				labels_set(&world->labels, "k", values[i]);
			assert_int_equal(match(world), 0);
			assert_int_equal(world->plan.count, holds[requirement.op][i] ? 2 : 0);
		}
		assert_int_equal(plan_required_keys(&world->config, &keys), 0);
		assert_int_equal(keys.count, !holds[requirement.op][0]);
	}
}

static void test_namespace_is_the_permission(void **state)
{
	struct world *world = *state;

	assert_true(plan_admits(&world->config, "team-a"));
	assert_false(plan_admits(&world->config, "ml2"));
	world->subject.namespace = "_local";
	assert_int_equal(ask(world, "not even JSON"), 0);
	assert_int_equal(world->plan.count, 0);
}

static void test_policies_add_up_to_the_limit(void **state)
{
	struct world *world = *state;

	world->config.policy_count = 2;
	world->interfaces[1].count = 63;
	assert_int_equal(match(world), 0);
	assert_ptr_equal(world->plan.ifaces[0].policy, &world->policies[0]);
	assert_ptr_equal(world->plan.ifaces[63].policy, &world->policies[1]);
	world->interfaces[1].count = 64;
	assert_int_equal(match(world), -E2BIG);
	assert_contains(world->error.message, "65 interfaces; the limit is 64");
}

static void test_length_of_the_request_replaces_the_count(void **state)
{
	struct world *world = *state;

	assert_int_equal(ask(world, " [{}, {}, {}]\n"), 0);
	assert_int_equal(world->plan.count, 3);
	assert_int_equal(ask(world, "[]"), 0);
	assert_int_equal(world->plan.count, 0);
	expect_refusal(world, "[{},{},{},{}]", -EPERM, "4 interfaces; the policy allows at most 3");
	world->interfaces[0].request.annotation = NULL;
	assert_int_equal(match(world), 0);
	assert_int_equal(world->plan.count, 1);
}

static void test_fields_match_however_they_are_spelled(void **state)
{
	struct world *world = *state;

	assert_int_equal(
		ask(world,
		    "[{\"min_tx_rate\":5,\"MAX-TX-RATE\":6},{\"Mac\":\"02:00:00:00:00:01\"}]"),
		0);
	assert_int_equal(world->plan.ifaces[0].settings.vf.value[VF_MIN_TX_RATE], 5);
	assert_int_equal(world->plan.ifaces[0].settings.vf.value[VF_MAX_TX_RATE], 6);
	assert_false(world->plan.ifaces[1].settings.vf.present[VF_MIN_TX_RATE]);
	assert_string_equal(hwaddr_text(&world->plan.ifaces[1].settings.mac).text,
			    "02:00:00:00:00:01");
}

static void test_addresses_replace_those_of_the_policy_and_its_ipam(void **state)
{
	struct world *world = *state;
	const struct iface_request *ifaces;

	world->interfaces[0].settings.ipam = "{}";
	world->interfaces[0].settings.addressing =
		(struct addressing){ .addresses = &world->address, .address_count = 1 };
	assert_int_equal(
		ask(world,
		    "[{\"addresses\":\"192.0.2.7/24\"},{\"addresses\":[\"192.0.2.8/24\",\"fd00::8/64\"]},{}]"),
		0);
	ifaces = world->plan.ifaces;
	assert_null(ifaces[0].settings.ipam);
	assert_int_equal(ifaces[0].settings.addressing.address_count, 1);
	assert_string_equal(prefix_text(&ifaces[0].settings.addressing.addresses[0].prefix).text,
			    "192.0.2.7/24");
	assert_int_equal(ifaces[1].settings.addressing.address_count, 2);
	assert_string_equal(ifaces[2].settings.ipam, "{}");
}

static void test_rates_are_held_to_the_policy(void **state)
{
	struct world *world = *state;

	set_rate(world, VF_MAX_TX_RATE, 0);
	assert_int_equal(ask(world, "[{\"maxTxRate\":0,\"minTxRate\":900},{\"maxTxRate\":900}]"),
			 0);
	expect_refusal(world, "[{\"maxTxRate\":5,\"minTxRate\":6}]", -EPERM,
		       "minTxRate 6 is above the requested maxTxRate of 5");
	set_rate(world, VF_MAX_TX_RATE, 100);
	expect_refusal(world, "[{},{\"maxTxRate\":101}]", -EPERM,
		       "entry 2: maxTxRate 101 is above the policy's limit of 100 Mbit/s");
	expect_refusal(world, "[{\"maxTxRate\":0}]", -EPERM, "0 means unlimited");
	expect_refusal(world, "[{\"minTxRate\":101}]", -EPERM, "the policy's maxTxRate of 100");
	set_rate(world, VF_MIN_TX_RATE, 50);
	expect_refusal(world, "[{\"minTxRate\":51}]", -EPERM, "limit of 50");
	expect_refusal(world, "[{\"maxTxRate\":49}]", -EPERM, "the policy's minTxRate 50 is above");
	assert_int_equal(
		ask(world,
		    "[{\"maxTxRate\":100,\"minTxRate\":50},{\"maxTxRate\":9,\"minTxRate\":0}]"),
		0);
}

static void test_bad_requests_say_what_is_wrong(void **state)
{
	static const char *const cases[][2] = {
		{ "", "not valid JSON" },
		{ "{}", "not an array" },
		{ "[null]", "entry 1: not a JSON object" },
		{ "[{\"vlan\\n\":1}]", "\"vlan\\x0a\" is unknown" },
		{ "[{\"mac\":1}]", "must be a string" },
		{ "[{\"mac\":\"01:00:00:00:00:01\"}]", "not a unicast MAC" },
		{ "[{\"addresses\":[]}]", "from 1 to 16" },
		{ "[{\"addresses\":\"192.0.2.7\"}]", "prefix length" },
		{ "[{\"addresses\":[\"192.0.2.7/8\",\"192.0.2.7/9\"]}]", "listed twice" },
		{ "[{\"minTxRate\":-1}]", "whole number" },
		{ "[{\"minTxRate\":4294967296}]", "whole number" },
		{ "[{\"minTxRate\":\"5G\"}]", "whole number" },
		{ "[{\"minTxRate\":1,\"min_tx_rate\":2}]", "written twice" },
	};
	struct world *world = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(world, cases[i][0], -EINVAL, cases[i][1]);
	world->interfaces[0].request.allow_mac = false;
	expect_refusal(world, "[{\"mac\":\"02:00:00:00:00:01\"}]", -EPERM,
		       "\"mac\" is not allowed; the policy allows addresses, minTxRate, maxTxRate");
}

static void test_names_avoid_those_taken_and_those_written(void **state)
{
	struct world *world = *state;

	world->config.policy_count = 2;
	world->interfaces[0].count = 2;
	TEXT_COPY(world->interfaces[1].settings.name, "net1");
	assert_int_equal(match(world), 0);
	assert_int_equal(
		plan_name(&world->plan, &(struct strv){ (char *[]){ "net1" }, 1 }, &world->error),
		-EEXIST);
	assert_int_equal(plan_name(&world->plan, &(struct strv){ (char *[]){ "net3" }, 1 }, NULL),
			 0);
	assert_string_equal(world->plan.ifaces[0].settings.name, "net2");
	assert_string_equal(world->plan.ifaces[1].settings.name, "net4");
	TEXT_COPY(world->plan.ifaces[0].settings.name, "net1");
	assert_int_equal(plan_name(&world->plan, NULL, &world->error), -EEXIST);
	assert_contains(world->error.message,
			"\"p\" and \"q\" both ask for the interface name net1");
}

static void expect_explained(const struct world *world, const struct candidate *candidate,
			     const char *part)
{
	CLEANUP(json_free) struct json *result = json_new_object();
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	assert_int_equal(plan_explain(&world->config, &world->subject, candidate, 1, result), 0);
	assert_int_equal(json_format(result, false, &text), 0);
	assert_contains(buffer_text(&text), part);
}

static void test_explain_gives_the_outcome_and_its_reasons(void **state)
{
	struct candidate candidate = { .hardware = &(struct hardware){ .id = "v0" },
				       .pool = "fast" };
	struct world *world = *state;

	expect_explained(world, NULL, "[{\"name\":\"net1\",\"policy\":\"p\",\"pool\":\"fast\"}]");
	expect_explained(world, &candidate, "\"device\":\"v0\"");
	candidate.availability = CANDIDATE_TAKEN;
	expect_explained(world, &candidate,
			 "\"matched\":true,\"satisfiable\":false,\"reason\":\"pool");
	ask(world, "[{\"addresses\":\"fd00::1/64\"},{\"addresses\":\"fd00::1/48\"}]");
	expect_explained(world, NULL, "address fd00::1 is asked for twice");
	world->policies[0].labels.items =
		&(struct requirement){ "k", LABEL_IN, { (char *[]){ "a" }, 1 } };
	world->policies[0].labels.count = 1;
	expect_explained(world, NULL, "is absent; it must be \\\"a\\\"");
	world->subject.namespace = "web";
	expect_explained(world, NULL, "is not among");
	expect_explained(world, NULL, "\"matched\":false");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(test_operators_mean_what_they_do_in_kubernetes),
		WORLD_TEST(test_namespace_is_the_permission),
		WORLD_TEST(test_policies_add_up_to_the_limit),
		WORLD_TEST(test_length_of_the_request_replaces_the_count),
		WORLD_TEST(test_fields_match_however_they_are_spelled),
		WORLD_TEST(test_addresses_replace_those_of_the_policy_and_its_ipam),
		WORLD_TEST(test_rates_are_held_to_the_policy),
		WORLD_TEST(test_bad_requests_say_what_is_wrong),
		WORLD_TEST(test_names_avoid_those_taken_and_those_written),
		WORLD_TEST(test_explain_gives_the_outcome_and_its_reasons),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
