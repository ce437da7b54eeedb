/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* NRI's two layers of framing. The socket carries frames of two channels, each channel is a stream
 * of bytes, and each stream carries ttrpc messages. Neither boundary respects the other. */

#define FRAME_HEADER_SIZE 8
/* Past ttrpc's own 4 MiB: older runtimes list all pods in one message, however long. */
#define FRAME_MESSAGE_MAX (128U * 1024 * 1024)

enum frame_channel {
	CHANNEL_PLUGIN = 1, /* the runtime's requests, and our responses */
	CHANNEL_RUNTIME = 2, /* our requests, and its responses */
};

struct frame_message {
	enum frame_channel channel;
	uint32_t stream_id;
	const uint8_t *body;
	size_t length;
};

/* Start from zeroes. */
struct frames {
	uint8_t header[FRAME_HEADER_SIZE];
	size_t header_length;
	size_t body_left;
	struct buffer streams[2];
	struct buffer output; /* to be sent */
	int output_error; /* once set, the output lacks a message and the connection is useless */
};

/* Calls back with each message that the bytes complete, and stops at the callback's first error.
 * -EMSGSIZE or -EBADMSG: the stream is broken. After any error, feed it no more. */
int frames_feed(struct frames *frames, const uint8_t *bytes, size_t length,
		int (*callback)(void *userdata, const struct frame_message *message),
		void *userdata);

/* Adds to the output. Sets output_error to -ENOBUFS if the peer has stopped reading. */
void frames_add(struct frames *frames, const struct frame_message *message);
void frames_clear(struct frames *frames);
