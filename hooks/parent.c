/* SPDX-License-Identifier: Apache-2.0 */
#include "parent.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"

static bool stderr_is_null(void)
{
	struct stat status;

	return fstat(STDERR_FILENO, &status) == 0 && S_ISCHR(status.st_mode) &&
	       status.st_rdev == makedev(1, 3);
}

/* Leaves an empty word after the last one. */
static void read_command_line(pid_t pid, char *words, size_t size)
{
	CLEANUP(fd_close) int fd = -1;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	memset(words, 0, size);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && read(fd, words, size - 2) < 0)
		words[0] = '\0';
}

/* Not through /proc, which opens no socket, and opens a file at an offset of its own. */
static bool write_to_stderr_of(pid_t pid, const char *line)
{
	CLEANUP(fd_close) int process = (int)syscall(SYS_pidfd_open, pid, 0);
	CLEANUP(fd_close) int fd = (int)syscall(SYS_pidfd_getfd, process, STDERR_FILENO, 0);

	return fd >= 0 && dprintf(fd, "%s", line) > 0;
}

/* podman shows crun's stderr only if crun's log has more than its one "error executing hook". */
static void add_to_json_log(const char *words)
{
	CLEANUP(fd_close) int fd = -1;
	const char *path = NULL;
	bool json = false;

	for (const char *word = words; *word; word += strlen(word) + 1) {
		json |= strcmp(word, "--log-format=json") == 0;
		if (strcmp(word, "--log") == 0)
			path = word + sizeof("--log");
	}
	if (json && path && path[0] == '/')
		fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC);
	if (fd >= 0)
		dprintf(fd,
			"{\"msg\":\"vfplug-hook refused the container; see stderr, or the log of vfplugd\",\"level\":\"error\"}\n");
}

void parent_tell(const char *line)
{
	const pid_t parent = getppid();
	char words[4096];
	const char *program;

	if (!stderr_is_null())
		return;
	read_command_line(parent, words, sizeof(words));
	program = basename(words);
	if (strcmp(program, "podman") == 0)
		write_to_stderr_of(parent, line);
	else if (strcmp(program, "crun") == 0 && write_to_stderr_of(parent, line))
		add_to_json_log(words);
}
