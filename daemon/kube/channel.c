/* SPDX-License-Identifier: Apache-2.0 */
#include "kube/channel.h"

#include <sys/socket.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/loop.h"

#define READ_SIZE (64 * 1024)

static int receive(const struct channel *channel, struct error *error)
{
	uint8_t bytes[READ_SIZE];
	const ssize_t length = recv(channel->fd, bytes, sizeof(bytes), 0);

	if (length > 0)
		return grpc_feed(channel->grpc, bytes, (size_t)length, error);
	if (length == 0)
		return error_set(error, -ECONNRESET, "the connection was closed");
	return errno == EAGAIN || errno == EINTR ? 0 : error_errno(error, -errno, "cannot receive");
}

static int transmit(const struct channel *channel, struct error *error)
{
	struct buffer *output;
	ssize_t length;
	const int r = grpc_output(channel->grpc, &output, error);

	if (r < 0)
		return r;
	/* Once the buffer is empty there may be more, and a peer that does not read is not read. */
	watch_set_events(channel->io, output->length ? EPOLLOUT : EPOLLIN);
	if (output->length == 0)
		return 0;
	length = send(channel->fd, output->data, output->length, MSG_NOSIGNAL);
	if (length < 0)
		return errno == EAGAIN || errno == EINTR
			       ? 0
			       : error_errno(error, -errno, "cannot send");
	buffer_consume(output, (size_t)length);
	if (output->length == 0)
		channel_flush(channel);
	return 0;
}

static void on_socket(void *userdata, uint32_t events)
{
	const struct channel *channel = userdata;
	struct error error = { "" };
	int r = events == EPOLLOUT ? 0 : receive(channel, &error);

	if (r == 0 && !channel->finished)
		r = transmit(channel, &error);
	if (r < 0 || channel->finished)
		channel->ended(channel->userdata, error.message);
}

static void on_deadline(void *userdata)
{
	const struct channel *channel = userdata;

	channel->ended(channel->userdata, "there was no answer in time");
}

int channel_open(struct channel *channel, struct loop *loop, int fd,
		 const struct grpc_handlers *handlers,
		 void (*ended)(void *userdata, const char *why), void *userdata)
{
	int r;

	*channel = (struct channel){ .fd = fd, .ended = ended, .userdata = userdata };
	r = grpc_new(handlers, userdata, &channel->grpc);
	if (r == 0)
		r = watch_new_fd(loop, fd, EPOLLIN | EPOLLOUT, on_socket, channel, &channel->io);
	if (r == 0)
		r = watch_new_timer(loop, on_deadline, channel, &channel->deadline);
	if (r < 0)
		channel_close(channel);
	return r;
}

void channel_flush(const struct channel *channel)
{
	watch_set_events(channel->io, EPOLLIN | EPOLLOUT);
}

void channel_close(struct channel *channel)
{
	if (!channel->ended)
		return;
	watch_free(&channel->deadline);
	watch_free(&channel->io);
	grpc_free(&channel->grpc);
	fd_close(&channel->fd);
	*channel = (struct channel){ 0 };
}
