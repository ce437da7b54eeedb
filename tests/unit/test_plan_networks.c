/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "plan/plan.h"
#include "unit.h"

#include "vfplug.h"

static const char config_text[] =
	"pools: [{name: fast, selectors: {pfNames: [ens1]}},\n"
	"        {name: two, selectors: {pfNames: [ens2, ens3]}}]\n"
	"policies:\n"
	"- {name: a, match: {namespaces: [ml], networks: [a, shared/a-*]}, interfaces: [{pool: fast}]}\n"
	"- name: b\n"
	"  match: {namespaces: [ml], networks: [b]}\n"
	"  interfaces:\n"
	"  - pool: fast\n"
	"    ipam: {type: whereabouts, range: 192.0.2.0/25}\n"
	"    routes: [{to: default, via: 192.0.2.1}]\n"
	"    podRequest: {allow: [addresses, guid, defaultRoute]}\n"
	"  - {pool: fast}\n"
	"- {name: bond, match: {namespaces: [ml], networks: [bond]}, interfaces: [{pool: two, bond: {}}]}\n";

static int set_up(void **state)
{
	struct error error;

	return config_load_text("f", config_text, strlen(config_text), (struct config **)state,
				&error);
}

static int tear_down(void **state)
{
	config_free((struct config **)state);
	return 0;
}

static int match(void **state, const char *namespace, const char *text, struct plan *plan,
		 struct error *error)
{
	struct label annotation = { VFPLUG_NETWORKS_ANNOTATION, (char *)text };
	const struct subject subject = { .namespace = namespace,
					 .annotations = &(struct labels){ &annotation, 1 } };

	return plan_match(*state, &subject, NULL, plan, error) ?: plan_name(plan, NULL, error);
}

static void expect(void **state, const char *namespace, const char *text, const char *expected)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	CLEANUP(buffer_clear) struct buffer found = { 0 };
	struct error error;

	if (match(state, namespace, text, &plan, &error) < 0) {
		assert_true(expected[0] == '!');
		assert_contains(error.message, expected + 1);
		return;
	}
	for (size_t i = 0; i < plan.count; i++)
		buffer_printf(&found, "%s%s=%s", i ? " " : "",
			      settings_interface(&plan.ifaces[i].settings),
			      plan.ifaces[i].network_title);
	assert_string_equal(buffer_text(&found), expected);
}

static void test_interfaces_are_named_as_multus_names_them(void **state)
{
	expect(state, "ml", "a", "net1=ml/a");
	expect(state, "ml", " other , ml / a @ data,a,web/a,shared/a-1,a-1",
	       "data=ml/a net3=ml/a net5=shared/a-1");
	expect(state, "ml", "b,a", "net2=ml/a net1=ml/b net3=ml/b");
	expect(state, "ml", "x,bond,bond@up", "net2=ml/bond net2=ml/bond up=ml/bond up=ml/bond");
	expect(state, "ml",
	       "[{\"Name\":\"a\",\"interfaceRequest\":\"old\",\"cni-args\":null,\"ips\":[],\"x\":1},"
	       "{\"name\":\"a-2\",\"namespace\":\"shared\",\"interface\":\"\"}]",
	       "old=ml/a net2=shared/a-2");
}

static void test_other_namespaces_and_networks_get_nothing(void **state)
{
	expect(state, "ml", "", "");
	expect(state, "ml", "[]", "");
	expect(state, "ml", "[{\"name\":\"other\",\"bandwidth\":{\"ingressRate\":1}}]", "");
	expect(state, "web", "a,ml/a,shared/a-1", "");
	expect(state, "web", "[not JSON", "");
}

static void test_what_cannot_be_done_refuses_the_pod(void **state)
{
	expect(state, "ml", "a,,b", "!entry 2 needs a name");
	expect(state, "ml", "x/y/a", "!entry 1 needs a name");
	expect(state, "ml", "{\"name\":\"a\"}", "!not an array");
	expect(state, "ml", "a@x/y", "!entry 1: the interface must have a name");
	expect(state, "ml", "a@\x1b", "!the interface must have a name");
	expect(state, "ml", "a@net2,a", "!the interface name net2 twice");
	expect(state, "ml", "[{\"name\":\"a\",\"mac\":\"02:00:00:00:00:01\"}]", "!not allowed");
	expect(state, "ml", "[{\"name\":\"a\",\"default-route\":[\"192.0.2.1\"]}]",
	       "!to allow defaultRoute");
	expect(state, "ml", "[{\"name\":\"b\",\"default-route\":\"192.0.2.1\"}]", "!must list");
	expect(state, "ml", "[{\"name\":\"b\",\"infiniband-guid\":\"02:00\"}]", "!must be such");
	expect(state, "ml", "[{\"name\":\"b\",\"portMappings\":[{}]}]", "!like portMappings");
	expect(state, "ml", "[{\"name\":\"b\",\"cni-args\":{\"mtu\":1}}]", "!only mac and ips");
}

static void test_an_entry_sets_what_is_allowed_on_the_first_interface(void **state)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	const struct settings *first;
	struct error error;

	assert_int_equal(match(state, "ml",
			       "[{\"name\":\"b\",\"cni-args\":{\"ips\":[\"192.0.2.7\"]},"
			       "\"default-route\":[\"192.0.2.9\"],"
			       "\"infiniband-guid\":\"02:00:00:00:00:00:00:01\"}]",
			       &plan, &error),
			 0);
	first = &plan.ifaces[0].settings;
	assert_string_equal(prefix_text(&first->addressing.addresses[0].prefix).text,
			    "192.0.2.7/25");
	assert_int_equal(first->addressing.route_count, 1);
	assert_string_equal(ip_text(&first->addressing.routes[0].via).text, "192.0.2.9");
	assert_true(first->addressing.routes[0].preferred);
	assert_int_equal(first->guid, 0x0200000000000001);
	assert_int_equal(plan.ifaces[1].settings.guid, 0);
}

static void test_config_refuses_what_could_not_work(void **state)
{
	static const char *const cases[][2] = {
		{ "match: {namespaces: [ml], networks: []}", "networks is empty" },
		{ "match: {namespaces: [ml], networks: [a@net1]}", "NAMESPACE/NAME" },
		{ "match: {namespaces: [ml], networks: [a/b/c]}", "NAMESPACE/NAME" },
		{ "live: true, match: {namespaces: [ml], networks: [a]}", "have match.networks" },
		{ "live: true, cni: true, match: {namespaces: [ml]}", "cannot have cni" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct config *config = NULL;
		struct error error;
		char text[256];

		TEXT_FORMAT(text, "policies: [{name: p, %s, interfaces: [{pool: p}]}]",
			    cases[i][0]);
		assert_int_equal(config_load_text("f", text, strlen(text), &config, &error),
				 -EINVAL);
		assert_contains(error.message, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_interfaces_are_named_as_multus_names_them),
		cmocka_unit_test(test_other_namespaces_and_networks_get_nothing),
		cmocka_unit_test(test_what_cannot_be_done_refuses_the_pod),
		cmocka_unit_test(test_an_entry_sets_what_is_allowed_on_the_first_interface),
		cmocka_unit_test(test_config_refuses_what_could_not_work),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
