/* SPDX-License-Identifier: Apache-2.0 */
#include "base/connection.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/loop.h"
#include "base/text.h"

#define READ_SIZE (64 * 1024)

int connect_unix(const char *path)
{
	CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!TEXT_COPY(address.sun_path, path))
		return -ENAMETOOLONG;
	if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return TAKE_FD(fd);
}

static int peer_has_gone(struct error *error)
{
	return error_set(error, -ECONNRESET, "the connection was closed");
}

static void watch_socket(const struct connection *connection, bool sending)
{
	watch_set_events(connection->io,
			 (connection->paused ? 0 : EPOLLIN) | (sending ? EPOLLOUT : 0));
}

static int receive(const struct connection *connection, struct error *error)
{
	uint8_t bytes[READ_SIZE];
	const ssize_t length = recv(connection->fd, bytes, sizeof(bytes), 0);
	int r;

	if (length < 0)
		return errno == EAGAIN ? 0 : error_errno(error, -errno, "cannot receive");
	r = connection->protocol->feed(connection->userdata, bytes, (size_t)length, error);
	return r == 0 && length == 0 && !connection->paused ? peer_has_gone(error) : r;
}

static int transmit(const struct connection *connection, struct error *error)
{
	struct buffer *output;
	ssize_t sent;

	do {
		const int r = connection->protocol->output(connection->userdata, &output, error);

		if (r < 0)
			return r;
		sent = output->length
			       ? send(connection->fd, output->data, output->length, MSG_NOSIGNAL)
			       : 0;
		if (sent < 0 && errno != EAGAIN)
			return errno == EPIPE ? peer_has_gone(error)
					      : error_errno(error, -errno, "cannot send");
		buffer_consume(output, sent < 0 ? 0 : (size_t)sent);
	} while (sent > 0 && output->length == 0);
	watch_socket(connection, output->length > 0);
	return 0;
}

static void on_socket(void *userdata, uint32_t events)
{
	const struct connection *connection = userdata;
	struct error error = { "" };
	int r = 0;

	if ((events & (EPOLLHUP | EPOLLERR)) &&
	    (connection->paused || connection->protocol->hangup_drops_input))
		r = peer_has_gone(&error);
	else if (!connection->paused && events != EPOLLOUT)
		r = receive(connection, &error);
	if (r == 0)
		r = transmit(connection, &error);
	if (r < 0)
		connection->protocol->ended(connection->userdata, r, error.message);
}

int connection_open(struct connection *connection, struct loop *loop, int fd,
		    const struct protocol *protocol, void *userdata)
{
	int r;

	*connection = (struct connection){ .protocol = protocol, .userdata = userdata, .fd = fd };
	r = watch_new_fd(loop, fd, EPOLLIN | EPOLLOUT, on_socket, connection, &connection->io);
	if (r == 0)
		r = watch_new_timer(loop, protocol->timed_out, userdata, &connection->deadline);
	if (r < 0)
		connection_close(connection);
	return r;
}

void connection_wake(const struct connection *connection)
{
	watch_socket(connection, true);
}

void connection_run(struct connection *connection)
{
	on_socket(connection, EPOLLIN);
}

void connection_close(struct connection *connection)
{
	watch_free(&connection->deadline);
	watch_free(&connection->io);
	if (connection->protocol)
		close(connection->fd);
	*connection = (struct connection){ 0 };
}
