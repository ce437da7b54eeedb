/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/probe.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "base/listen.h"
#include "base/strv.h"
#include "base/text.h"
#include "ctl/stream.h"

#define FILE_MAX (64U * 1024 * 1024)
#define RUN_TIMEOUT_MSEC 20000
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

/* Fills a char array from the caller's format and the arguments after it. */
#define FORMAT_PATH(path, format)                                 \
	do {                                                      \
		va_list arguments;                                \
		va_start(arguments, format);                      \
		vsnprintf(path, sizeof(path), format, arguments); \
		va_end(arguments);                                \
	} while (0)

bool probe_socket_is_dead(const char *path_format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, path_format);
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

	FORMAT_PATH(path, path_format);
	return is_regular(path) && access(path, X_OK) == 0;
}

bool probe_is_installed(const char *program)
{
	const char *at = getenv("PATH");

	for (at = at ? at : DEFAULT_PATH; *at; at += *at == ':') {
		const size_t length = strcspn(at, ":");

		if (probe_is_executable("%.*s/%s", (int)length, at, program))
			return true;
		at += length;
	}
	return false;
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

	FORMAT_PATH(path, path_format);
	return is_regular(path) && file_read(path, FILE_MAX, text) == 0;
}

struct json *probe_read_json(const char *path_format, ...)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct json *json = NULL;
	char path[PATH_MAX];

	FORMAT_PATH(path, path_format);
	if (probe_read(&text, "%s", path))
		json_parse(buffer_text(&text), text.length, &json, NULL);
	return json;
}

static int start(char *const words[], int output_fd, pid_t *ret)
{
	static char *const environment[] = { "LC_ALL=C", NULL };
	posix_spawn_file_actions_t actions;
	int r = posix_spawn_file_actions_init(&actions);

	if (r != 0)
		return -r;
	r = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	if (r == 0)
		r = posix_spawnp(ret, words[0], &actions, NULL, words, environment);
	posix_spawn_file_actions_destroy(&actions);
	return -r;
}

bool probe_run(char *const words[], struct buffer *output)
{
	const uint64_t deadline_msec = stream_now_msec() + RUN_TIMEOUT_MSEC;
	CLEANUP(fd_close) int reader = -1;
	int ends[2], status = -1, r;
	char chunk[4096];
	ssize_t length;
	pid_t pid = 0;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	reader = ends[0];
	r = start(words, ends[1], &pid);
	close(ends[1]);
	if (r < 0)
		return false;
	while ((length = stream_read(reader, chunk, sizeof(chunk), deadline_msec)) > 0)
		buffer_add(output, chunk, (size_t)length);
	if (length < 0)
		kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	return status == 0 && !output->failed;
}
