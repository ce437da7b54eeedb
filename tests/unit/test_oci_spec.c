/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "core/core.h"
#include "sources/oci/oci_spec.h"
#include "unit.h"

#define UNLIMITED "'hard':18446744073709551615,'soft':18446744073709551615"
#define RULE "{'allow':true,'type':'c','major':240,'minor':1,'access':'rw'}"

static struct label variable = { "NCCL_IB_HCA", "=rxe0:1" };
static struct device_node node = { "/dev/vfio/7", 240, 1 };
static const struct container_edits everything = { .environment = { &variable, 1 },
						   .directory = "/pods/1",
						   .nodes = &node,
						   .node_count = 1,
						   .memlock_bytes = OCI_UNLIMITED,
						   .receipt = "paid" };

/* The texts here have ' for ". */
static void swap_quotes(char *text, char from, char to)
{
	while ((text = strchr(text, from)))
		*text = to;
}

static struct json *parse(const char *text)
{
	CLEANUP(pointer_free) char *copy = strdup(text);
	struct json *json = NULL;

	assert_non_null(copy);
	swap_quotes(copy, '\'', '"');
	assert_int_equal(json_parse(copy, strlen(copy), &json, NULL), 0);
	return json;
}

static void assert_reads(const struct json *json, const char *expected)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	assert_int_equal(json_format(json, false, &text), 0);
	swap_quotes(text.data, '"', '\'');
	assert_string_equal(text.data, expected);
}

static void assert_edit(const char *before, const struct container_edits *edits, const char *after)
{
	CLEANUP(json_free) struct json *spec = parse(before);
	CLEANUP(json_free) struct json *edited = NULL;

	assert_int_equal(oci_spec_edit(spec, edits, &edited, NULL), 0);
	assert_reads(edited, after);
	assert_reads(spec, before);
}

static void test_missing_and_null_members_are_made(void **state)
{
	(void)state;
	assert_edit(
		"{'process':null}", &everything,
		"{'process':{'env':['NCCL_IB_HCA==rxe0:1'],'rlimits':[{'type':'RLIMIT_MEMLOCK'," UNLIMITED
		"}]},"
		"'mounts':[{'destination':'/run/vfplug','type':'bind','source':'/pods/1','options':['rbind','ro']}],"
		"'linux':{'devices':[{'path':'/dev/vfio/7','type':'c','major':240,'minor':1,'fileMode':438}],"
		"'resources':{'devices':[" RULE "]}},'annotations':{'vfplug.io/receipt':'paid'}}");
}

static void test_a_memlock_limit_is_both_soft_and_hard(void **state)
{
	(void)state;
	assert_edit("{}", &(struct container_edits){ .memlock_bytes = 4096 },
		    "{'process':{'rlimits':[{'type':'RLIMIT_MEMLOCK','hard':4096,'soft':4096}]}}");
}

static void test_what_is_not_ours_survives(void **state)
{
#define FOREIGN \
	"{'max':18446744073709551615,'min':-9223372036854775808,'real':1.10e-3,'\xc3\xa9':['\xf0\x9f\x98\x80','a\\u0000\\n/',null,{},[]]"
	(void)state;
	assert_edit(FOREIGN "}", &(struct container_edits){ 0 }, FOREIGN "}");
	assert_edit(FOREIGN "}", &(struct container_edits){ .receipt = "r" },
		    FOREIGN ",'annotations':{'vfplug.io/receipt':'r'}}");
}

static void test_own_variables_and_mounts_stay(void **state)
{
	static const char *const specs[] = {
		"{'process':{'env':['NCCL_IB_HCA=mine']},'mounts':[{'destination':'/run/vfplug'}]}",
		"{'process':{'env':[1,'NCCL_IB_HCA=']},'mounts':[1,{'destination':'/run/vfplug/a'}]}",
	};
	const struct container_edits edits = { .environment = { &variable, 1 }, .directory = "/d" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++)
		assert_edit(specs[i], &edits, specs[i]);
	assert_false(oci_sets_variable("NCCL_IB_HCA_X=1", "NCCL_IB_HCA"));
	assert_false(oci_takes_mount_point("/run/vfplugs"));
}

static void test_node_limit_and_receipt_replace_their_namesakes(void **state)
{
	const struct container_edits edits = {
		.nodes = &node, .node_count = 1, .memlock_bytes = OCI_UNLIMITED, .receipt = "paid"
	};

	(void)state;
	assert_edit(
		"{'annotations':{'vfplug.io/receipt':'forged'},"
		"'process':{'rlimits':[{'type':'RLIMIT_NOFILE'},{'type':'RLIMIT_MEMLOCK','hard':1,'soft':1}]},"
		"'linux':{'devices':[{'path':'/dev/vfio/7','type':'c','major':1,'minor':3,'fileMode':384,'uid':0}],"
		"'resources':{'devices':[{'allow':false}]}}}",
		&edits,
		"{'annotations':{'vfplug.io/receipt':'paid'},"
		"'process':{'rlimits':[{'type':'RLIMIT_NOFILE'},{'type':'RLIMIT_MEMLOCK'," UNLIMITED
		"}]},"
		"'linux':{'devices':[{'path':'/dev/vfio/7','type':'c','major':240,'minor':1,'fileMode':438,'uid':0}],"
		"'resources':{'devices':[{'allow':false}," RULE "]}}}");
}

static void test_member_of_the_wrong_type_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "{'process':[]}", "\"process\"" },
		{ "{'process':{'env':{}}}", "\"env\"" },
		{ "{'linux':{'resources':{'devices':7}}}", "\"devices\"" },
		{ "[]", "not a JSON object" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(json_free) struct json *spec = parse(cases[i][0]);
		struct json *edited = NULL;
		struct error error;

		assert_int_equal(oci_spec_edit(spec, &everything, &edited, &error), -EINVAL);
		assert_contains(error.message, cases[i][1]);
		assert_null(edited);
	}
}

static void test_wishes_are_read(void **state)
{
	CLEANUP(json_free)
	struct json *host = parse("{'linux':{'namespaces':[7,{'type':'pid','path':'/p'}]}}");
	CLEANUP(json_free)
	struct json *fresh =
		parse("{'linux':{'namespaces':[{'type':'network','path':''},{'type':'user'}]}}");
	CLEANUP(json_free)
	struct json *joined = parse(
		"{'linux':{'namespaces':[{'type':'network','path':'/n'}],'resources':{'cpu':{'cpus':'0-3'}}}}");
	struct oci_wishes wishes = oci_spec_wishes(host);

	(void)state;
	assert_false(wishes.own_network || wishes.netns_path || wishes.cpus ||
		     wishes.user_namespace);
	wishes = oci_spec_wishes(fresh);
	assert_true(wishes.own_network && !wishes.netns_path && wishes.user_namespace);
	wishes = oci_spec_wishes(joined);
	assert_string_equal(wishes.netns_path, "/n");
	assert_string_equal(wishes.cpus, "0-3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_missing_and_null_members_are_made),
		cmocka_unit_test(test_a_memlock_limit_is_both_soft_and_hard),
		cmocka_unit_test(test_what_is_not_ours_survives),
		cmocka_unit_test(test_own_variables_and_mounts_stay),
		cmocka_unit_test(test_node_limit_and_receipt_replace_their_namesakes),
		cmocka_unit_test(test_member_of_the_wrong_type_is_named),
		cmocka_unit_test(test_wishes_are_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
