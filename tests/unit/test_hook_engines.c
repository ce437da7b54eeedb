/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>

#include "cause.h"
#include "docker.h"
#include "listing.h"
#include "oci.h"
#include "podman.h"
#include "subprocess.h"
#include "unit.h"

#define HTTP_OK "HTTP/1.0 200 OK\r\nApi-Version: 1.45\r\n\r\n"

static struct oci_state parse_state(const char *text)
{
	struct oci_state oci = { 0 };
	struct cause cause;

	assert_int_equal(oci_state_parse(text, strlen(text), &oci, &cause), 0);
	return oci;
}

static int parse_response(const char *text, struct listing *listing, struct cause *cause)
{
	return docker_parse_response(text, strlen(text), "ab", listing, cause);
}

static int run_script(const char *script, uint64_t timeout_msec, struct cause *cause)
{
	const char *const argv[] = { "/bin/sh", "-c", script, NULL };
	const char *const environment[] = { "PATH=/usr/bin:/bin", NULL };
	CLEANUP(bytes_clear) struct bytes output = { 0 };

	return subprocess_run(argv, environment, timeout_msec, &output, cause);
}

static void test_an_id_that_could_be_an_option_or_a_url_is_dropped(void **state)
{
	(void)state;
	assert_string_equal(parse_state("{\"id\":\"0aF9\"}").id, "0aF9");
	assert_string_equal(parse_state("{\"id\":\"--help\"}").id, "");
	assert_string_equal(parse_state("{\"id\":\"a b\\r\\n\"}").id, "");
	assert_string_equal(parse_state("{\"id\":7}").id, "");
}

static void test_a_member_of_a_podman_pod_is_not_in_kubernetes(void **state)
{
	const struct oci_state oci = parse_state(
		"{\"annotations\":{\"io.container.manager\":\"libpod\",\"io.kubernetes.cri-o.SandboxID\":\"a\"}}");

	(void)state;
	assert_true(oci.from_podman);
	assert_false(oci.in_kubernetes);
}

static void test_docker_container_is_found_by_its_whole_id_and_own_name(void **state)
{
	CLEANUP(listing_clear) struct listing listing = { 0 };
	const char *text = HTTP_OK
		"[{\"Id\":\"abc\",\"Labels\":{\"wrong\":\"\"}},"
		"{\"Id\":\"ab\",\"Names\":[\"/web/db\",\"/db\"],\"Labels\":{\"a\":\"b\"}}]\n";
	struct cause cause;

	(void)state;
	assert_int_equal(parse_response(text, &listing, &cause), 0);
	assert_string_equal(listing.name, "db");
	assert_true(slice_is(listing_labels(&listing), "{\"a\":\"b\"}"));
}

static void test_null_labels_are_no_labels(void **state)
{
	CLEANUP(listing_clear) struct listing listing = { 0 };
	struct cause cause;

	(void)state;
	assert_int_equal(
		parse_response(HTTP_OK "[{\"Id\":\"ab\",\"Labels\":null}]", &listing, &cause), 0);
	assert_true(slice_is(listing_labels(&listing), "{}"));
}

static void test_each_bad_docker_response_has_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", "not HTTP" },
		{ "HTTP/1.\r\n\r\n", "not HTTP" },
		{ "HTTP/1.0 403 Forbidden\r\n\r\n{\"message\":\"denied\"}", "status 403: denied" },
		{ HTTP_OK "[{\"Id\":", "not a JSON array" },
		{ HTTP_OK "[]", "does not list" },
		{ HTTP_OK "[{\"Id\":\"ab\",\"Labels\":{\"a\":1}}]", "not an object of strings" },
	};
	CLEANUP(listing_clear) struct listing listing = { 0 };
	struct cause cause;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(parse_response(cases[i][0], &listing, &cause) < 0);
		assert_contains(cause.text, cases[i][1]);
		assert_null(listing_labels(&listing).start);
	}
}

static void test_podman_event_is_found_among_other_lines(void **state)
{
	const char *text = "noise\n\n{\"ID\":\"ab\",\"Name\":\"ours\"}\n{\"ID\":\"abc\"}";

	(void)state;
	assert_true(slice_equals(slice_get(podman_find_event(text, strlen(text), "ab"), "Name"),
				 "ours"));
	assert_null(podman_find_event(text, strlen(text), "a").start);
}

static void test_a_failed_child_is_described_by_its_last_words(void **state)
{
	struct cause cause;

	(void)state;
	assert_int_equal(run_script("echo one >&2; echo two >&2; exit 3", 60000, &cause),
			 -EREMOTEIO);
	assert_string_equal(cause.text, "two");
	assert_int_equal(run_script("exit 3", 60000, &cause), -EREMOTEIO);
	assert_string_equal(cause.text, "exit status 3");
	assert_int_equal(run_script("kill -9 $$", 60000, &cause), -EREMOTEIO);
	assert_string_equal(cause.text, "killed by signal 9");
}

static void test_a_child_is_bounded_in_time_and_output(void **state)
{
	struct cause cause;

	(void)state;
	assert_int_equal(run_script("exec sleep 600", 50, &cause), -ETIMEDOUT);
	assert_int_equal(run_script("exec sleep 600 >&-", 50, &cause), -ETIMEDOUT);
	assert_int_equal(run_script("exec cat /dev/zero", 60000, &cause), -EFBIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_id_that_could_be_an_option_or_a_url_is_dropped),
		cmocka_unit_test(test_a_member_of_a_podman_pod_is_not_in_kubernetes),
		cmocka_unit_test(test_docker_container_is_found_by_its_whole_id_and_own_name),
		cmocka_unit_test(test_null_labels_are_no_labels),
		cmocka_unit_test(test_each_bad_docker_response_has_its_cause),
		cmocka_unit_test(test_podman_event_is_found_among_other_lines),
		cmocka_unit_test(test_a_failed_child_is_described_by_its_last_words),
		cmocka_unit_test(test_a_child_is_bounded_in_time_and_output),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
