/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/probe.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/listen.h"
#include "base/strv.h"
#include "base/text.h"

#define FILE_MAX (64U * 1024 * 1024)
#define RUN_TIMEOUT_USEC (20 * USEC_PER_SEC)
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

bool probe_socket_is_dead(const char *path_format, ...)
{
	char path[PATH_MAX];

	TEXT_FORMAT_ARGUMENTS(path, path_format);
	return listen_unix_is_dead(path);
}

static bool is_regular(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool probe_is_executable(const char *path_format, ...)
{
	char path[PATH_MAX];

	TEXT_FORMAT_ARGUMENTS(path, path_format);
	return is_regular(path) && access(path, X_OK) == 0;
}

static bool find_program(const char *program, char path[PATH_MAX])
{
	const char *at = getenv("PATH");

	for (at = at ? at : DEFAULT_PATH; *at; at += *at == ':') {
		const size_t length = strcspn(at, ":");

		text_format(path, PATH_MAX, "%.*s/%s", (int)length, at, program);
		if (probe_is_executable("%s", path))
			return true;
		at += length;
	}
	return false;
}

bool probe_is_installed(const char *program)
{
	char path[PATH_MAX];

	return find_program(program, path);
}

bool probe_is_running(const char *name)
{
	CLEANUP(strv_clear) struct strv pids = { 0 };
	char own[64], other[64], command[32];

	if (file_link_name(own, sizeof(own), "/proc/self/ns/net") < 0)
		return false;
	directory_list("/proc", &pids);
	for (size_t i = 0; i < pids.count; i++)
		if (file_read_value(command, sizeof(command), "/proc/%s/comm", pids.items[i]) ==
			    0 &&
		    text_equal(command, name) &&
		    file_link_name(other, sizeof(other), "/proc/%s/ns/net", pids.items[i]) == 0 &&
		    text_equal(own, other))
			return true;
	return false;
}

bool probe_read(struct buffer *text, const char *path_format, ...)
{
	char path[PATH_MAX];

	TEXT_FORMAT_ARGUMENTS(path, path_format);
	return is_regular(path) && file_read(path, FILE_MAX, text) == 0;
}

struct json *probe_read_json(const char *path_format, ...)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct json *json = NULL;
	char path[PATH_MAX];

	TEXT_FORMAT_ARGUMENTS(path, path_format);
	if (probe_read(&text, "%s", path))
		json_parse(buffer_text(&text), text.length, &json, NULL);
	return json;
}

bool probe_run(char *const words[], struct buffer *output)
{
	CLEANUP(child_result_clear) struct child_result result = { 0 };
	char path[PATH_MAX];
	const struct child_command command = {
		.path = path,
		.arguments = words,
		.environment = (char *[]){ "LC_ALL=C", NULL },
		.input = "",
		.output_max = FILE_MAX,
		.timeout_usec = RUN_TIMEOUT_USEC,
	};

	if (!find_program(words[0], path) || child_run(&command, &result) < 0)
		return false;
	fputs(buffer_text(&result.diagnostics), stderr);
	buffer_add_text(output, buffer_text(&result.output));
	return result.status == 0 && !output->failed;
}
