/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>

#include "base/error.h"
#include "docker.h"
#include "container_info.h"
#include "oci.h"
#include "podman.h"
#include "subprocess.h"
#include "unit.h"

#define HTTP_OK "HTTP/1.0 200 OK\r\nApi-Version: 1.45\r\n\r\n"

static struct oci_state parse_state(const char *text)
{
	struct oci_state oci = { 0 };
	struct error error;

	assert_int_equal(oci_state_parse(text, strlen(text), &oci, &error), 0);
	return oci;
}

static int parse_response(const char *text, struct container_info *info, struct error *error)
{
	return docker_parse_response(text, strlen(text), "ab", info, error);
}

static int run_script(const char *script, uint64_t timeout_msec, struct error *error)
{
	const char *const argv[] = { "/bin/sh", "-c", script, NULL };
	const char *const environment[] = { "PATH=/usr/bin:/bin", NULL };
	CLEANUP(buffer_clear) struct buffer output = { 0 };

	return subprocess_run(argv, environment, timeout_msec, &output, error);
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
	CLEANUP(container_info_clear) struct container_info info = { 0 };
	const char *text = HTTP_OK
		"[{\"Id\":\"abc\",\"Labels\":{\"wrong\":\"\"}},"
		"{\"Id\":\"ab\",\"Names\":[\"/web/db\",\"/db\"],\"Labels\":{\"a\":\"b\"}}]\n";
	struct error error;

	(void)state;
	assert_int_equal(parse_response(text, &info, &error), 0);
	assert_string_equal(info.name, "db");
	assert_true(json_span_is(container_info_labels(&info), "{\"a\":\"b\"}"));
}

static void test_null_labels_are_no_labels(void **state)
{
	CLEANUP(container_info_clear) struct container_info info = { 0 };
	struct error error;

	(void)state;
	assert_int_equal(parse_response(HTTP_OK "[{\"Id\":\"ab\",\"Labels\":null}]", &info, &error),
			 0);
	assert_true(json_span_is(container_info_labels(&info), "{}"));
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
	CLEANUP(container_info_clear) struct container_info info = { 0 };
	struct error error;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(parse_response(cases[i][0], &info, &error) < 0);
		assert_contains(error.message, cases[i][1]);
		assert_null(container_info_labels(&info).start);
	}
}

static void test_podman_event_is_found_among_other_lines(void **state)
{
	const char *text = "noise\n\n{\"ID\":\"ab\",\"Name\":\"ours\"}\n{\"ID\":\"abc\"}";

	(void)state;
	assert_true(json_span_equals(
		json_span_get(podman_find_event(text, strlen(text), "ab"), "Name"), "ours"));
	assert_null(podman_find_event(text, strlen(text), "a").start);
}

static void test_a_failed_child_is_described_by_its_last_words(void **state)
{
	struct error error;

	(void)state;
	assert_int_equal(run_script("echo one >&2; echo two >&2; exit 3", 60000, &error),
			 -EREMOTEIO);
	assert_string_equal(error.message, "two");
	assert_int_equal(run_script("exit 3", 60000, &error), -EREMOTEIO);
	assert_string_equal(error.message, "exit status 3");
	assert_int_equal(run_script("kill -9 $$", 60000, &error), -EREMOTEIO);
	assert_string_equal(error.message, "killed by signal 9");
}

static void test_a_child_is_bounded_in_time_and_output(void **state)
{
	struct error error;

	(void)state;
	assert_int_equal(run_script("exec sleep 600", 50, &error), -ETIMEDOUT);
	assert_int_equal(run_script("exec sleep 600 >&-", 50, &error), -ETIMEDOUT);
	assert_int_equal(run_script("exec cat /dev/zero", 60000, &error), -EFBIG);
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
