/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Blocking I/O with a deadline, which is a time of stream_now_msec(). Past it: -ETIMEDOUT.
 * For vfplugctl and the hook; the daemon never blocks. */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <time.h>

#include "base/buffer.h"

/* What a client adds to the daemon's `timeout_ms`, and the most that it believes. */
#define STREAM_PENDING_MARGIN_MSEC UINT64_C(2000)
#define STREAM_PENDING_MAX_MSEC UINT64_C(0xffffffff)

static inline uint64_t stream_now_msec(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static inline int stream_left_msec(uint64_t deadline_msec)
{
	const uint64_t now = stream_now_msec();

	if (now >= deadline_msec)
		return 0;
	return deadline_msec - now > INT_MAX ? INT_MAX : (int)(deadline_msec - now);
}

static inline int stream_wait(int fd, short events, uint64_t deadline_msec)
{
	struct pollfd entry = { .fd = fd, .events = events };
	int left;

	while ((left = stream_left_msec(deadline_msec)) > 0) {
		const int ready = poll(&entry, 1, left);

		if (ready > 0)
			return 0;
		if (ready < 0 && errno != EINTR)
			return -errno;
	}
	return -ETIMEDOUT;
}

/* Connects to a Unix stream socket and returns the descriptor. */
static inline int stream_connect(const char *path, uint64_t deadline_msec)
{
	CLEANUP(fd_close) int node = open(path, O_PATH | O_CLOEXEC);
	CLEANUP(fd_close) int fd = -1;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const size_t size = sizeof(address.sun_path);
	int left;

	if (node < 0)
		return -errno;
	if ((size_t)snprintf(address.sun_path, size, "%s", path) >= size)
		snprintf(address.sun_path, size, "/proc/self/fd/%d", node);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;

	/* poll() cannot wait for room in a Unix socket's backlog; a send timeout can. */
	while ((left = stream_left_msec(deadline_msec)) > 0) {
		const struct timeval timeout = { left / 1000, left % 1000 * 1000 };

		if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0)
			return -errno;
		if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
			return TAKE_FD(fd);
		if (errno != EINTR && errno != EAGAIN)
			return -errno;
	}
	return -ETIMEDOUT;
}

/* A peer that has hung up is no failure here: it may have said why, which the next read shows. */
static inline int stream_send(int fd, const char *data, size_t length, uint64_t deadline_msec)
{
	while (length > 0) {
		const int r = stream_wait(fd, POLLOUT, deadline_msec);
		ssize_t sent;

		if (r < 0)
			return r;
		sent = send(fd, data, length, MSG_DONTWAIT | MSG_NOSIGNAL);
		if (sent >= 0) {
			data += sent;
			length -= (size_t)sent;
		} else if (errno == EPIPE || errno == ECONNRESET) {
			break;
		} else if (errno != EINTR && errno != EAGAIN) {
			return -errno;
		}
	}
	return 0;
}

/* Appends what one read gives: returns 1, or 0 at the end. -EFBIG: now longer than `max`. */
static inline int stream_read(int fd, struct buffer *buffer, size_t max, uint64_t deadline_msec)
{
	for (;;) {
		int r = stream_wait(fd, POLLIN, deadline_msec);

		if (r == 0)
			r = buffer_read(buffer, fd, max);
		if (r != -EINTR && r != -EAGAIN)
			return r == -ECONNRESET ? 0 : r;
	}
}

static inline int stream_read_all(int fd, struct buffer *buffer, size_t max, uint64_t deadline_msec)
{
	int r;

	do
		r = stream_read(fd, buffer, max, deadline_msec);
	while (r > 0);
	return r;
}
