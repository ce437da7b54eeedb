/* SPDX-License-Identifier: Apache-2.0 */
/* A kernel without CONFIG_ETHTOOL_NETLINK, which none of the lab's is. */
#include <linux/netlink.h>

#include "base/json.h"
#include "ctl/doctor/doctor.h"
#include "kernel/link/attributes.h"
#include "kernel/netlink/generic.h"
#include "kernel/netlink/netlink.h"
#include "model/tuning.h"
#include "test_config.h"

#define LOOPBACK 1
#define ENTRY(keys)                                     \
	"pools: [{name: p, selectors: {pfNames: a}}]\n" \
	"policies: [{name: q, match: {namespaces: ml}, interfaces: [{pool: p, " keys "}]}]\n"

int generic_find_family(struct netlink *netlink, const char *name, struct error *error)
{
	(void)netlink;
	return error_set(error, -ENOENT, "there is no family %s", name);
}

struct nl_msg *generic_message(int family, uint8_t command, uint8_t version)
{
	(void)family;
	(void)command;
	(void)version;
	return NULL;
}

const struct nlattr *generic_find(const struct nlmsghdr *message, int type)
{
	(void)message;
	(void)type;
	return NULL;
}

static void test_links_are_still_read_and_a_feature_names_the_option(void **state)
{
	CONFIG config = load(ENTRY("ethtool: {features: {gro: false}}"));
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	CLEANUP(attributes_free) struct attributes *attributes = NULL;
	struct tunable_values got;
	struct error error;

	(void)state;
	assert_int_equal(netlink_open(-1, NETLINK_ROUTE, &netlink), 0);
	assert_int_equal(attributes_read(netlink, LOOPBACK, &attributes, NULL), 0);
	assert_int_equal(attributes_verify(netlink, LOOPBACK, attributes, NULL), 0);
	assert_int_equal(attributes_tune(netlink, LOOPBACK,
					 first_interface(config)->settings.tuning, &got, &error),
			 -EOPNOTSUPP);
	assert_contains(error.message, "CONFIG_ETHTOOL_NETLINK");
}

static void assert_finding(const char *text, const char *severity)
{
	CONFIG config = load(text);
	CLEANUP(json_free) struct json *findings = json_new_array();
	struct doctor doctor = { .config = config, .check = "kernel", .findings = findings };

	assert_true(check_kernel(&doctor));
	assert_int_equal(json_length(findings), 1);
	assert_string_equal(json_get_text(json_at(findings, 0), "severity"), severity);
	assert_contains(json_get_text(json_at(findings, 0), "fix"), "CONFIG_ETHTOOL_NETLINK");
}

static void test_doctor_notices(void **state)
{
	(void)state;
	assert_finding(ENTRY("txQueueLength: 5"), "warning");
	assert_finding(ENTRY("ethtool: {rings: {rx: 512}}"), "error");
	assert_finding(ENTRY("ethtool: {features: {gro: false}}"), "error");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_links_are_still_read_and_a_feature_names_the_option),
		cmocka_unit_test(test_doctor_notices),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
