/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/text.h"
#include "config/config.h"
#include "plan/match.h"
#include "plan/plan.h"
#include "plan/prefilter.h"
#include "unit.h"

static const char *const matches[] = {
	"namespaces: ml, matchLabels: {net: a}",
	"namespaces: 'm?', matchLabels: {net: a, tier: b}",
	"namespaces: [ml, web], matchExpressions: [{key: net, operator: In, values: [a, b]}]",
	"namespaces: '*', matchExpressions: [{key: tier, operator: Exists}]",
	"namespaces: '[mw]*', matchExpressions: [{key: net, operator: NotIn, values: [a]}]",
	"namespaces: web, matchExpressions: [{key: net, operator: DoesNotExist}]",
};

static struct config *load(const char *match)
{
	struct config *config = NULL;
	struct error error;
	char text[512];

	TEXT_FORMAT(
		text,
		"pools: [{name: p, mode: hostDevice, selectors: {ifNames: d}}]\npolicies: [{name: x, match: {%s}, interfaces: [{pool: p}]}]",
		match);
	if (config_load_text("f", text, strlen(text), &config, &error) < 0)
		fail_msg("%s", error.message);
	return config;
}

static void test_whatever_matches_passes(void **state)
{
	static const char *const values[] = { NULL, "a", "b" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(matches); i++) {
		CLEANUP(config_free) struct config *config = load(matches[i]);
		size_t matched = 0;

		for (size_t n = 0; n < 18; n++) {
			CLEANUP(labels_clear) struct labels labels = { 0 };
			const struct subject subject = { .namespace = n < 9 ? "ml" : "web",
							 .labels = &labels };
			struct prefilter filter;

			if (values[n % 3])
				assert_int_equal(labels_set(&labels, "net", values[n % 3]), 0);
			if (values[n / 3 % 3])
				assert_int_equal(labels_set(&labels, "tier", values[n / 3 % 3]), 0);
			prefilter_init(&filter, &subject);
			if (!match_policy(config->policies, &subject, NULL))
				continue;
			matched++;
			assert_true(prefilter_passes(&filter, prefilter_key(config->policies)));
		}
		assert_in_range(matched, 1, 17);
	}
}

static void test_another_label_or_namespace_passes_only_by_name(void **state)
{
	CLEANUP(config_free) struct config *config = load(matches[0]);
	const struct prefilter_key key = prefilter_key(config->policies);
	const struct labels right = { &(struct label){ "net", "a" }, 1 };
	const struct labels wrong = { &(struct label){ "net", "b" }, 1 };
	struct subject subject = { .namespace = "ml", .labels = &wrong };
	struct prefilter filter;

	(void)state;
	prefilter_init(&filter, &subject);
	assert_false(prefilter_passes(&filter, key));
	subject.live_labels = &right;
	prefilter_init(&filter, &subject);
	assert_true(prefilter_passes(&filter, key));
	subject.namespace = "web";
	prefilter_init(&filter, &subject);
	assert_false(prefilter_passes(&filter, key));
	prefilter_allow(&filter, "x");
	assert_true(prefilter_passes(&filter, key));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_whatever_matches_passes),
		cmocka_unit_test(test_another_label_or_namespace_passes_only_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
