/* SPDX-License-Identifier: Apache-2.0 */
#include "subprocess.h"

#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/error.h"
#include "stream.h"
#include "vfplug.h"

#define KILL_TIMEOUT_MSEC 1000

/* Returns a positive errno, as posix_spawn() does. */
static int prepare(posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes,
		   int output_fd, int error_fd)
{
	int r = posix_spawn_file_actions_adddup2(actions, output_fd, STDOUT_FILENO);

	if (r == 0)
		r = posix_spawn_file_actions_adddup2(actions, error_fd, STDERR_FILENO);
	if (r == 0)
		r = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY,
						     0);
	/* A runtime may leave its own pipes open in a hook. */
	if (r == 0)
		r = posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
	if (r == 0)
		r = posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETPGROUP);
	return r;
}

static int spawn(const char *const argv[], const char *const environment[], int output_fd,
		 int error_fd, pid_t *ret)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int r = posix_spawn_file_actions_init(&actions);

	if (r != 0)
		return -r;
	r = posix_spawnattr_init(&attributes);
	if (r == 0) {
		r = prepare(&actions, &attributes, output_fd, error_fd);
		if (r == 0)
			r = posix_spawn(ret, argv[0], &actions, &attributes, (char *const *)argv,
					(char *const *)environment);
		posix_spawnattr_destroy(&attributes);
	}
	posix_spawn_file_actions_destroy(&actions);
	return -r;
}

/* Polls, since a child that has closed its stdout or been killed is as good as gone. */
static int reap(pid_t pid, uint64_t deadline_msec, int *ret_status)
{
	pid_t done;

	while ((done = waitpid(pid, ret_status, WNOHANG)) == 0) {
		if (stream_left_msec(deadline_msec) == 0)
			return -ETIMEDOUT;
		poll(NULL, 0, 1);
	}
	return done < 0 ? -errno : 0;
}

static int describe_failure(int status, int error_fd, struct error *error)
{
	char tail[512];
	const off_t room = (off_t)sizeof(tail) - 1, size = lseek(error_fd, 0, SEEK_END);
	ssize_t length = pread(error_fd, tail, (size_t)room, size > room ? size - room : 0);
	const char *line;

	if (WIFSIGNALED(status))
		return error_set(error, -EREMOTEIO, "killed by signal %d", WTERMSIG(status));
	while (length > 0 && tail[length - 1] == '\n')
		length--;
	if (length <= 0)
		return error_set(error, -EREMOTEIO, "exit status %d", WEXITSTATUS(status));
	tail[length] = '\0';
	line = strrchr(tail, '\n');
	return error_set(error, -EREMOTEIO, "%s", line ? line + 1 : tail);
}

int subprocess_run(const char *const argv[], const char *const environment[], uint64_t timeout_msec,
		   struct buffer *output, struct error *error)
{
	const uint64_t deadline_msec = stream_now_msec() + timeout_msec;
	CLEANUP(fd_close) int error_fd = memfd_create("stderr", MFD_CLOEXEC);
	CLEANUP(fd_close) int output_fd = -1;
	int ends[2], status = 0, r;
	pid_t pid = 0;

	if (error_fd < 0 || pipe2(ends, O_CLOEXEC) < 0) {
		r = -errno;
	} else {
		output_fd = ends[0];
		r = spawn(argv, environment, ends[1], error_fd, &pid);
		close(ends[1]);
	}
	if (r < 0 || pid <= 0)
		return error_set(error, -ENOEXEC, "cannot run %s: %s", argv[0], strerror(-r));

	r = stream_read_all(output_fd, output, VFPLUG_MESSAGE_MAX, deadline_msec);
	if (r == 0)
		r = reap(pid, deadline_msec, &status);
	if (r == 0)
		return status == 0 ? 0 : describe_failure(status, error_fd, error);

	if (r != -ECHILD) {
		kill(-pid, SIGKILL);
		reap(pid, stream_now_msec() + KILL_TIMEOUT_MSEC, &status);
	}
	if (r == -ETIMEDOUT)
		return error_set(error, r, "no answer within %" PRIu64 " ms", timeout_msec);
	if (r == -EFBIG)
		return error_set(error, r, "its output is over the limit of 4 MiB");
	return error_set(error, r, "%s", strerror(-r));
}
