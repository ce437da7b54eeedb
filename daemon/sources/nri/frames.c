/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/frames.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define MESSAGE_HEADER_SIZE 10U
#define FRAME_MAX (MESSAGE_HEADER_SIZE + 4U * 1024 * 1024)
#define OUTPUT_MAX (4U * 1024 * 1024)
/* The runtime fails on a frame that is longer than the buffer of its ttrpc reader. */
#define SENT_FRAME_MAX 4096U

enum message_type {
	TYPE_REQUEST = 1,
	TYPE_RESPONSE = 2,
};

static uint32_t read_u32(const uint8_t *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return be32toh(value);
}

static void add_u32(struct buffer *buffer, uint32_t value)
{
	const uint32_t bytes = htobe32(value);

	buffer_add(buffer, &bytes, sizeof(bytes));
}

static int deliver(struct buffer *stream, enum frame_channel channel,
		   int (*callback)(void *userdata, const struct frame_message *message),
		   void *userdata)
{
	const uint8_t type = channel == CHANNEL_PLUGIN ? TYPE_REQUEST : TYPE_RESPONSE;
	size_t used = 0;

	while (stream->length - used >= MESSAGE_HEADER_SIZE) {
		const uint8_t *header = (const uint8_t *)stream->data + used;
		const struct frame_message message = {
			.channel = channel,
			.stream_id = read_u32(header + 4),
			.body = header + MESSAGE_HEADER_SIZE,
			.length = read_u32(header),
		};
		int r;

		if (message.length > FRAME_MESSAGE_MAX)
			return -EMSGSIZE;
		if (header[8] != type)
			return -EBADMSG;
		if (stream->length - used < MESSAGE_HEADER_SIZE + message.length)
			break;
		r = callback(userdata, &message);
		if (r < 0)
			return r;
		used += MESSAGE_HEADER_SIZE + message.length;
	}
	/* Clearing gives back the memory of a large message. */
	if (used == stream->length)
		buffer_clear(stream);
	else
		buffer_consume(stream, used);
	return 0;
}

static int take_header(struct frames *frames, uint8_t byte)
{
	uint32_t channel;

	frames->header[frames->header_length++] = byte;
	if (frames->header_length < FRAME_HEADER_SIZE)
		return 0;
	frames->header_length = 0;
	channel = read_u32(frames->header);
	frames->body_left = read_u32(frames->header + 4);
	if (channel != CHANNEL_PLUGIN && channel != CHANNEL_RUNTIME)
		return -EBADMSG;
	return frames->body_left > FRAME_MAX ? -EMSGSIZE : 0;
}

int frames_feed(struct frames *frames, const uint8_t *bytes, size_t length,
		int (*callback)(void *userdata, const struct frame_message *message),
		void *userdata)
{
	int r = 0;

	for (size_t used = 0; r == 0 && used < length;) {
		const size_t size = MIN(frames->body_left, length - used);
		enum frame_channel channel;
		struct buffer *stream;

		if (size == 0) {
			r = take_header(frames, bytes[used++]);
			continue;
		}
		channel = read_u32(frames->header);
		stream = &frames->streams[channel - CHANNEL_PLUGIN];
		buffer_add(stream, bytes + used, size);
		frames->body_left -= size;
		used += size;
		r = stream->failed ? -ENOMEM : deliver(stream, channel, callback, userdata);
	}
	return r;
}

void frames_add(struct frames *frames, const struct frame_message *message)
{
	const uint8_t type_and_flags[] = { message->channel == CHANNEL_PLUGIN ? TYPE_RESPONSE
									      : TYPE_REQUEST,
					   0 };
	CLEANUP(buffer_clear) struct buffer stream = { 0 };

	if (frames->output.length + message->length > OUTPUT_MAX)
		frames->output_error = -ENOBUFS;
	if (frames->output_error)
		return;
	add_u32(&stream, (uint32_t)message->length);
	add_u32(&stream, message->stream_id);
	buffer_add(&stream, type_and_flags, sizeof(type_and_flags));
	buffer_add(&stream, message->body, message->length);

	for (size_t used = 0; used < stream.length; used += SENT_FRAME_MAX) {
		const size_t size = MIN(stream.length - used, SENT_FRAME_MAX);

		add_u32(&frames->output, message->channel);
		add_u32(&frames->output, (uint32_t)size);
		buffer_add(&frames->output, stream.data + used, size);
	}
	if (stream.failed || frames->output.failed)
		frames->output_error = -ENOMEM;
}

void frames_clear(struct frames *frames)
{
	for (size_t i = 0; i < ARRAY_SIZE(frames->streams); i++)
		buffer_clear(&frames->streams[i]);
	buffer_clear(&frames->output);
	*frames = (struct frames){ 0 };
}
