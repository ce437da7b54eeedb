/* SPDX-License-Identifier: Apache-2.0 */
#include "base/cleanup.h"
#include "fallback.h"
#include "unit.h"

struct folders {
	char runtime[64];
	char state[64];
};

static struct folders folders_make(void)
{
	struct folders folders = { "/tmp/vfplug-fallback-XXXXXX", "/tmp/vfplug-fallback-XXXXXX" };

	assert_non_null(mkdtemp(folders.runtime));
	assert_non_null(mkdtemp(folders.state));
	shell("cd %s && echo old >label-keys && touch local-policies", folders.state);
	return folders;
}

static void folders_remove(const struct folders *folders)
{
	shell("rm -rf %s %s", folders->runtime, folders->state);
}

static bool is_required(const struct fallback *fallback, const char *labels)
{
	return fallback_required_key(fallback, (struct json_span){ labels, strlen(labels) }).start;
}

static void test_the_state_directory_serves_until_the_daemon_has_started(void **state)
{
	CLEANUP(folders_remove) const struct folders folders = folders_make();
	CLEANUP(fallback_clear) struct fallback fallback = { 0 };

	(void)state;
	shell("rmdir %s", folders.runtime);
	assert_int_equal(fallback_load(&fallback, folders.runtime, NULL), 0);
	assert_false(fallback.local_policies);
	assert_int_equal(fallback_load(&fallback, folders.runtime, folders.state), 0);
	assert_true(fallback.local_policies);
	assert_true(is_required(&fallback, "{\"old\":\"\"}"));
}

static void test_an_empty_file_in_the_runtime_directory_hides_the_old_one(void **state)
{
	CLEANUP(folders_remove) const struct folders folders = folders_make();
	CLEANUP(fallback_clear) struct fallback fallback = { 0 };

	(void)state;
	shell("touch %s/label-keys", folders.runtime);
	assert_int_equal(fallback_load(&fallback, folders.runtime, folders.state), 0);
	assert_false(fallback.local_policies);
	assert_false(is_required(&fallback, "{\"old\":\"\"}"));
}

static void test_only_whole_keys_match(void **state)
{
	CLEANUP(fallback_clear) struct fallback fallback = { 0 };

	(void)state;
	buffer_add_text(&fallback.keys, "net\n\nexample.com/tier");
	assert_true(is_required(&fallback, "{\"a\":\"\",\"example.com\\/tier\":\"\"}"));
	assert_false(is_required(&fallback,
				 "{\"ne\":\"net\",\"network\":\"\",\"\":\"\",\"net\\n\":\"\"}"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_state_directory_serves_until_the_daemon_has_started),
		cmocka_unit_test(test_an_empty_file_in_the_runtime_directory_hides_the_old_one),
		cmocka_unit_test(test_only_whole_keys_match),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
