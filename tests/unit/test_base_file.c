/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/strv.h"
#include "unit.h"

static int enter_directory(void **state)
{
	*state = strdup("/tmp/vfplug-test-XXXXXX");
	return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_directory(void **state)
{
	assert_int_equal(chdir("/"), 0);
	shell("rm -r %s", (char *)*state);
	free(*state);
	return 0;
}

static mode_t mode_of(const char *path)
{
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	return status.st_mode & 0777;
}

static void test_a_file_past_the_limit_is_refused(void **state)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	(void)state;
	shell("head -c 40000 /dev/zero > big");
	assert_int_equal(file_read("big", 40000, &text), 0);
	assert_int_equal(text.length, 40000);
	assert_int_equal(file_read("big", 39999, &text), -EFBIG);
	assert_int_equal(file_read("absent", 1, &text), -ENOENT);
}

static void test_a_replaced_file_has_its_mode_whatever_the_umask(void **state)
{
	const mode_t old_umask = umask(0077);
	char value[8];

	(void)state;
	shell("echo a longer text > file");
	assert_int_equal(file_replace("file", "new\n", 0644, true), 0);
	umask(old_umask);
	assert_int_equal(file_read_value(value, sizeof(value), "%s", "file"), 0);
	assert_string_equal(value, "new");
	assert_int_equal(mode_of("file"), 0644);
	assert_false(file_exists("file.tmp"));
}

static void test_a_failed_replacement_changes_nothing(void **state)
{
	(void)state;
	shell("echo old > file && echo other > target && ln -s target file.tmp && mkdir folder");
	assert_int_equal(file_replace("file", "new", 0600, false), -ELOOP);
	shell("grep -qx old file && grep -qx other target");
	assert_int_equal(file_replace("folder", "new", 0600, false), -EISDIR);
	assert_false(file_exists("folder.tmp"));
}

static void test_a_link_gives_its_last_component(void **state)
{
	char name[6];

	(void)state;
	shell("ln -s ../../drivers/igbvf driver");
	assert_int_equal(file_link_name(name, sizeof(name), "driver"), 0);
	assert_string_equal(name, "igbvf");
	assert_int_equal(file_link_name(name, sizeof(name) - 1, "driver"), -ENAMETOOLONG);
}

static void test_only_a_new_directory_gets_the_mode(void **state)
{
	(void)state;
	assert_int_equal(directory_make("a/b/c", 0700), 0);
	assert_int_equal(directory_make("a/b/c", 0755), 0);
	assert_int_equal(mode_of("a/b/c"), 0700);
	shell("touch file");
	assert_int_equal(directory_make("file", 0700), -ENOTDIR);
}

static void test_a_directory_is_listed_in_order_and_removed_twice(void **state)
{
	CLEANUP(strv_clear) struct strv names = { 0 };

	(void)state;
	shell("mkdir d && touch d/b d/.hidden d/a");
	assert_int_equal(directory_list("d", &names), 0);
	assert_int_equal(names.count, 3);
	assert_string_equal(names.items[0], ".hidden");
	assert_string_equal(names.items[2], "b");
	assert_int_equal(directory_remove("d"), 0);
	assert_false(file_exists("d"));
	assert_int_equal(directory_remove("d"), 0);
	assert_int_equal(file_remove("d/a"), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_directory, remove_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_file_past_the_limit_is_refused),
		TEST(test_a_replaced_file_has_its_mode_whatever_the_umask),
		TEST(test_a_failed_replacement_changes_nothing),
		TEST(test_a_link_gives_its_last_component),
		TEST(test_only_a_new_directory_gets_the_mode),
		TEST(test_a_directory_is_listed_in_order_and_removed_twice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
