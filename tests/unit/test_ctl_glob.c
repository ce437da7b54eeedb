/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include <fnmatch.h>
#include <regex.h>

#include "base/buffer.h"
#include "ctl/admission/demand.h"

static const char *const names[] = { "a",  "b",	 "z",  "1",   "-",   "aa",  "ab",  "ba",
				     "a1", "1a", "zz", "a-b", "aab", "b-1", "abab" };

/* Returns how many of the names it matches. */
static size_t compare(const char *glob)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	size_t matches = 0;
	regex_t regex;
	bool possible;

	buffer_add_text(&text, "^");
	possible = glob_to_regex(glob, &text);
	assert_int_equal(strspn(text.data + 1, "abcdefghijklmnopqrstuvwxyz0123456789-[].*"),
			 text.length - 1);
	buffer_add_text(&text, "$");
	assert_int_equal(regcomp(&regex, text.data, REG_EXTENDED | REG_NOSUB), 0);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const bool wanted = fnmatch(glob, names[i], 0) == 0;

		if (wanted != (possible && regexec(&regex, names[i], 0, NULL, 0) == 0))
			fail_msg("%s and %s differ on %s", glob, text.data, names[i]);
		matches += wanted;
	}
	regfree(&regex);
	return matches;
}

static void test_random_globs_match_what_fnmatch_matches(void **state)
{
	static const char *const pieces[] = {
		"a", "b",    "1",    "-",     "*",     "*",    "?",	      "[",
		"[", "]",    "]",    "!",     "^",     "\\",   ".",	      "_",
		"'", "[ab]", "[!a]", "[a-c]", "[z-a]", "[]a]", "[[:digit:]]", "[![:alpha:]-]",
	};
	unsigned int seed = 1;
	size_t matches = 0;

	(void)state;
	for (int i = 0; i < 10000; i++) {
		CLEANUP(buffer_clear) struct buffer glob = { 0 };

		for (int left = 1 + rand_r(&seed) % 5; left > 0; left--)
			buffer_add_text(&glob, pieces[(size_t)rand_r(&seed) % ARRAY_SIZE(pieces)]);
		matches += compare(glob.data);
	}
	assert_true(matches > 1000);
}

static void test_a_glob_that_no_namespace_can_match_is_left_out(void **state)
{
	static const char *const globs[] = { "_local", "ML", "a.b", "a\\", "[a", "[A-Z]*", "a|b" };
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(globs); i++)
		assert_false(glob_to_regex(globs[i], &text));
	assert_int_equal(text.length, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_random_globs_match_what_fnmatch_matches),
		cmocka_unit_test(test_a_glob_that_no_namespace_can_match_is_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
