/* SPDX-License-Identifier: Apache-2.0 */
#include "kube/channel.h"

#include "base/buffer.h"
#include "base/error.h"

static int feed(void *userdata, const uint8_t *bytes, size_t length, struct error *error)
{
	const struct channel *channel = userdata;

	return grpc_feed(channel->grpc, bytes, length, error);
}

static int output(void *userdata, struct buffer **ret, struct error *error)
{
	struct channel *channel = userdata;
	const int r = grpc_output(channel->grpc, ret, error);

	/* A peer that does not read is not read. */
	channel->connection.paused = r == 0 && (*ret)->length > 0;
	return channel->finished ? -ECANCELED : r;
}

static void on_ended(void *userdata, int code, const char *why)
{
	const struct channel *channel = userdata;

	(void)code;
	channel->ended(channel->userdata, why);
}

static void on_deadline(void *userdata)
{
	on_ended(userdata, -ETIMEDOUT, "there was no answer in time");
}

int channel_open(struct channel *channel, struct loop *loop, int fd,
		 const struct grpc_handlers *handlers,
		 void (*ended)(void *userdata, const char *why), void *userdata)
{
	static const struct protocol protocol = { feed, output, on_ended, on_deadline, false };
	int r;

	*channel = (struct channel){ .ended = ended, .userdata = userdata };
	r = connection_open(&channel->connection, loop, fd, &protocol, channel);
	if (r == 0)
		r = grpc_new(handlers, userdata, &channel->grpc);
	if (r < 0)
		channel_close(channel);
	return r;
}

void channel_close(struct channel *channel)
{
	connection_close(&channel->connection);
	grpc_free(&channel->grpc);
}
