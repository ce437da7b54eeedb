/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "ctl/arguments.h"
#include "ctl/command.h"
#include "ctl/client.h"
#include "unit.h"

#define WORDS(...) ((const char *const[]){ "vfplugctl", __VA_ARGS__, NULL })

static int parse(const char *const argv[], struct ctl_arguments *arguments, struct error *error)
{
	int argc = 0;

	while (argv[argc])
		argc++;
	return ctl_arguments_parse(argc, argv, arguments, error);
}

static void assert_wrong_usage(const char *const argv[], const char *message)
{
	CLEANUP(ctl_arguments_clear) struct ctl_arguments arguments = { 0 };
	struct error error = { 0 };

	assert_int_equal(parse(argv, &arguments, &error), -EINVAL);
	assert_contains(error.message, message);
}

static void assert_path(const char *path, const char *expected)
{
	CLEANUP(buffer_clear) struct buffer output = { 0 };

	assert_int_equal(ctl_path_for_daemon(path, &output), 0);
	assert_string_equal(buffer_text(&output), expected);
}

static void test_options_stand_on_either_side_of_the_command(void **state)
{
	CLEANUP(ctl_arguments_clear) struct ctl_arguments arguments = { 0 };

	(void)state;
	assert_int_equal(parse(WORDS("--name", "status", "--label=a=b=c", "attach", "--netns=/x",
				     "--label", "d=", "--json"),
			       &arguments, NULL),
			 0);
	assert_ptr_equal(arguments.command, &ctl_attach);
	assert_string_equal(arguments.name, "status");
	assert_string_equal(labels_get(&arguments.labels, "a"), "b=c");
	assert_string_equal(labels_get(&arguments.labels, "d"), "");
	assert_true(arguments.json);
}

static void test_two_dashes_end_the_options(void **state)
{
	CLEANUP(ctl_arguments_clear) struct ctl_arguments arguments = { 0 };

	(void)state;
	assert_int_equal(parse(WORDS("detach", "--", "--all"), &arguments, NULL), 0);
	assert_string_equal(arguments.operand, "--all");
	assert_false(arguments.all);
}

static void test_near_words_are_suggested(void **state)
{
	(void)state;
	assert_wrong_usage(WORDS("stauts"), "did you mean \"status\"");
	assert_wrong_usage(WORDS("explain", "--lable=a=b"), "did you mean \"--label\"");
}

static void test_wrong_usage_says_what_is_wrong(void **state)
{
	(void)state;
	assert_wrong_usage(WORDS("--json"), "no command");
	assert_wrong_usage(WORDS("status", "a", "x"), "unexpected argument 'x'");
	assert_wrong_usage(WORDS("--all", "status"), "status does not take --all");
	assert_wrong_usage(WORDS("status", "--json=no"), "takes no value");
	assert_wrong_usage(WORDS("attach", "--name", "--netns", "/x"), "--name needs a value");
	assert_wrong_usage(WORDS("attach", "--name", "a"), "needs --netns");
	assert_wrong_usage(WORDS("explain", "--label", "a"), "KEY=VALUE");
	assert_wrong_usage(WORDS("explain", "--label", "=a"), "KEY=VALUE");
	assert_wrong_usage(WORDS("explain", "--node", "a"), "needs --config");
	assert_wrong_usage(WORDS("detach"), "either");
	assert_wrong_usage(WORDS("detach", "a", "--all"), "either");
	assert_wrong_usage(WORDS("repair", ""), "empty");
	assert_wrong_usage(WORDS("uncordon"), "uncordon needs a pool or a device");
}

static void test_paths_of_this_process_get_its_id(void **state)
{
	CLEANUP(buffer_clear) struct buffer expected = { 0 };

	(void)state;
	buffer_printf(&expected, "/proc/%d/fd/7", getpid());
	assert_path("/proc/self/fd/7", buffer_text(&expected));
	assert_path("//proc/./thread-self//fd/7", buffer_text(&expected));
	assert_path("/dev/fd/7", buffer_text(&expected));
}

static void test_other_paths_keep_their_meaning(void **state)
{
	(void)state;
	assert_path("/proc/selfish/ns/net", "/proc/selfish/ns/net");
	assert_path("/run/proc/self/../x", "/run/proc/self/../x");
	assert_path("/", "/");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_options_stand_on_either_side_of_the_command),
		cmocka_unit_test(test_two_dashes_end_the_options),
		cmocka_unit_test(test_near_words_are_suggested),
		cmocka_unit_test(test_wrong_usage_says_what_is_wrong),
		cmocka_unit_test(test_paths_of_this_process_get_its_id),
		cmocka_unit_test(test_other_paths_keep_their_meaning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
