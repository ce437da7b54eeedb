/* SPDX-License-Identifier: Apache-2.0 */
#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"

#define DIAGNOSTICS_MAX 4096U
#define EXIT_NOT_STARTED 127

struct pipe_ends {
	int read_fd;
	int write_fd;
};

struct channels {
	int input_fd;
	struct pipe_ends output;
	struct pipe_ends diagnostics;
	struct pipe_ends failure; /* the errno of a child that could not start the program */
	struct pipe_ends lifeline; /* only the daemon holds it: see kill_group_on_close() */
};

static void close_write_ends(struct channels *channels)
{
	fd_close(&channels->output.write_fd);
	fd_close(&channels->diagnostics.write_fd);
	fd_close(&channels->failure.write_fd);
}

static void channels_close(struct channels *channels)
{
	close_write_ends(channels);
	fd_close(&channels->input_fd);
	fd_close(&channels->output.read_fd);
	fd_close(&channels->diagnostics.read_fd);
	fd_close(&channels->failure.read_fd);
	fd_close(&channels->lifeline.read_fd);
	fd_close(&channels->lifeline.write_fd);
}

static int open_pipe(struct pipe_ends *ends)
{
	int fds[2];

	if (pipe2(fds, O_CLOEXEC) < 0)
		return -errno;
	*ends = (struct pipe_ends){ .read_fd = fds[0], .write_fd = fds[1] };
	return fcntl(ends->read_fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

/* The input is a file, so that a child that does not read it holds nobody up. */
static int channels_open(struct channels *channels, const char *input)
{
	const size_t length = strlen(input);
	ssize_t written;
	int r;

	channels->input_fd = memfd_create("input", MFD_CLOEXEC);
	if (channels->input_fd < 0)
		return -errno;
	written = pwrite(channels->input_fd, input, length, 0);
	if (written != (ssize_t)length)
		return written < 0 ? -errno : -ENOSPC;
	r = open_pipe(&channels->output);
	if (r == 0)
		r = open_pipe(&channels->diagnostics);
	if (r == 0)
		r = open_pipe(&channels->lifeline);
	return r < 0 ? r : open_pipe(&channels->failure);
}

/* From here to execve(), only async-signal-safe calls: other threads may have held locks. */
static bool reset_signals(void)
{
	const struct sigaction action = { .sa_handler = SIG_DFL };
	sigset_t none;

	/* Those that refuse cannot have been changed. */
	for (int number = 1; number < NSIG; number++)
		sigaction(number, &action, NULL);
	sigemptyset(&none);
	return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

static bool arrange_descriptors(const struct channels *channels)
{
	int fds[] = { channels->input_fd, channels->output.write_fd,
		      channels->diagnostics.write_fd };
	const int count = ARRAY_SIZE(fds);

	/* Out of the way first, in case the daemon runs with one of 0 to 2 closed. */
	for (int i = 0; i < count; i++) {
		fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, count);
		if (fds[i] < 0)
			return false;
	}
	for (int i = 0; i < count; i++)
		if (dup2(fds[i], i) < 0)
			return false;
	return close_range(count, UINT_MAX, CLOSE_RANGE_CLOEXEC) == 0;
}

/* PR_SET_PDEATHSIG does not reach the child's children. But when one end of a pipe is closed, the
 * kernel signals the owner of the other, and a dying daemon closes both, in either order. */
static bool kill_group_on_close(int fd)
{
	return fcntl(fd, F_SETOWN, -getpid()) == 0 && fcntl(fd, F_SETSIG, SIGKILL) == 0 &&
	       fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

static _Noreturn void become_program(const struct child_command *command,
				     const struct channels *channels, pid_t parent)
{
	char *const path_alone[] = { (char *)command->path, NULL };
	int code;

	/* The parent may have died before the signal was asked for. */
	if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
	    kill_group_on_close(channels->lifeline.read_fd) &&
	    kill_group_on_close(channels->lifeline.write_fd) && arrange_descriptors(channels) &&
	    reset_signals())
		execve(command->path, command->arguments ?: path_alone, command->environment);
	code = errno;
	while (write(channels->failure.write_fd, &code, sizeof(code)) < 0 && errno == EINTR)
		continue;
	_exit(EXIT_NOT_STARTED);
}

/* Closes the pipe at its end. Once the buffer is past `max`, what comes is thrown away. */
static int read_available(int *fd, struct buffer *buffer, size_t max)
{
	CLEANUP(buffer_clear) struct buffer excess = { 0 };
	const int r =
		*fd < 0 ? 0 : buffer_read_all(buffer->length > max ? &excess : buffer, *fd, max);

	if (r == 0)
		fd_close(fd);
	return r == -EAGAIN ? 0 : r;
}

/* Ends with the child, not with the pipes, which a process that it left behind may hold. */
static int collect(pid_t pid, const struct child_command *command, struct channels *channels,
		   struct child_result *result)
{
	const uint64_t start_usec = clock_now_usec();
	CLEANUP(fd_close) int pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (pid_fd < 0)
		return -errno;
	for (;;) {
		struct pollfd fds[] = {
			{ .fd = pid_fd, .events = POLLIN },
			{ .fd = channels->output.read_fd, .events = POLLIN },
			{ .fd = channels->diagnostics.read_fd, .events = POLLIN },
		};
		const uint64_t spent_usec = clock_now_usec() - start_usec;
		uint64_t left_msec;
		int r;

		if (spent_usec >= command->timeout_usec)
			return -ETIMEDOUT;
		left_msec = (command->timeout_usec - spent_usec) / USEC_PER_MSEC + 1;
		if (poll(fds, ARRAY_SIZE(fds), left_msec < INT_MAX ? (int)left_msec : INT_MAX) <
			    0 &&
		    errno != EINTR)
			return -errno;
		read_available(&channels->diagnostics.read_fd, &result->diagnostics,
			       DIAGNOSTICS_MAX);
		r = read_available(&channels->output.read_fd, &result->output, command->output_max);
		if (r < 0 || fds[0].revents)
			return r;
	}
}

/* Until the child is reaped, its pid cannot name another process or group. */
static int kill_and_reap(pid_t pid, int *status)
{
	kill(-pid, SIGKILL);
	kill(pid, SIGKILL);
	while (waitpid(pid, status, 0) < 0)
		if (errno != EINTR)
			return -errno;
	return 0;
}

int child_run(const struct child_command *command, struct child_result *ret)
{
	CLEANUP(child_result_clear) struct child_result result = { 0 };
	CLEANUP(channels_close)
	struct channels channels = { -1, { -1, -1 }, { -1, -1 }, { -1, -1 }, { -1, -1 } };
	const pid_t parent = getpid();
	int reaped, code, r = channels_open(&channels, command->input);
	pid_t pid;

	if (r < 0)
		return r;
	pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0)
		become_program(command, &channels, parent);
	close_write_ends(&channels);

	r = collect(pid, command, &channels, &result);
	reaped = kill_and_reap(pid, &result.status);
	if (r == 0)
		r = reaped;
	if (r == 0 && read(channels.failure.read_fd, &code, sizeof(code)) == sizeof(code))
		r = -code;
	if (r < 0)
		return r;
	*ret = TAKE_STRUCT(result);
	return 0;
}

void child_result_clear(struct child_result *result)
{
	buffer_clear(&result->output);
	buffer_clear(&result->diagnostics);
}
