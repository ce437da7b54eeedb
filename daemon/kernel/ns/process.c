/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ns/process.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"

/* Counted from the end of the command name, which may itself hold spaces and brackets. */
#define START_TIME_FIELD 20

static int read_start_ticks(pid_t pid, uint64_t *ret)
{
	char line[1024];
	const char *field;
	const int r = file_read_value(line, sizeof(line), "/proc/%d/stat", pid);

	if (r < 0)
		return r == -ENOENT ? -ESRCH : r;
	field = strrchr(line, ')');
	for (int i = 0; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return -EBADMSG;
	*ret = strtoull(field, NULL, 10);
	return 0;
}

bool process_has_ended(int pidfd)
{
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };

	return poll(&ended, 1, 0) > 0;
}

int process_open(pid_t pid, uint64_t *start_ticks)
{
	CLEANUP(fd_close) int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	uint64_t ticks = 0;
	int r;

	/* A pid that now names a thread gives EINVAL or ENOENT. */
	if (fd < 0)
		return errno == EINVAL || errno == ENOENT ? -ESRCH : -errno;
	r = read_start_ticks(pid, &ticks);
	if (r < 0)
		return r;
	if ((*start_ticks && ticks != *start_ticks) || process_has_ended(fd))
		return -ESRCH;
	*start_ticks = ticks;
	return TAKE_FD(fd);
}

int process_program(pid_t pid, char *program, size_t size)
{
	return file_read_value(program, size, "/proc/%d/cmdline", pid);
}

pid_t process_of_path(const char *path)
{
	const char *digits = text_after(path, "/proc/");
	char *end = NULL;
	const long pid = digits ? strtol(digits, &end, 10) : 0;

	return pid > 0 && pid <= INT_MAX && *end == '/' ? (pid_t)pid : 0;
}
