/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

struct buffer;
struct error;

/* One end of a gRPC connection over cleartext HTTP/2: bytes in, bytes out. */
struct grpc;

#define GRPC_REQUEST_MAX (1U * 1024 * 1024)
#define GRPC_RESPONSE_MAX (16U * 1024 * 1024)

enum grpc_code {
	GRPC_OK = 0,
	GRPC_INVALID_ARGUMENT = 3,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_UNIMPLEMENTED = 12,
};

struct grpc_bytes {
	const uint8_t *data;
	size_t length;
};

/* These are called from grpc_feed() and grpc_output(), and must not free the connection. A server
 * has `request` and `closed`, a client `response`. */
struct grpc_handlers {
	void (*request)(void *userdata, int32_t stream_id, const char *method,
			struct grpc_bytes message);
	void (*closed)(void *userdata, int32_t stream_id);
	/* `failure` is NULL if the call succeeded. */
	void (*response)(void *userdata, const char *failure, struct grpc_bytes message);
};

/* The handlers are borrowed. */
int grpc_new(const struct grpc_handlers *handlers, void *userdata, struct grpc **ret);
void grpc_free(struct grpc **pointer);

/* An error from either of these ends the connection. -ECONNRESET: it has ended in good order. */
int grpc_feed(struct grpc *grpc, const uint8_t *bytes, size_t length, struct error *error);
/* What is to be sent next, for the caller to consume. */
int grpc_output(struct grpc *grpc, struct buffer **ret, struct error *error);

/* A method reads "/PACKAGE.SERVICE/NAME". Wherever a message is NULL, it is the empty one. A
 * failure of any of these shows in grpc_output(). */
void grpc_call(struct grpc *grpc, const char *method, const ProtobufCMessage *message);
void grpc_answer(struct grpc *grpc, int32_t stream_id, const ProtobufCMessage *message);
/* Leaves the stream open. The message replaces an earlier one that has not begun to go out. */
void grpc_publish(struct grpc *grpc, int32_t stream_id, const ProtobufCMessage *message);
void grpc_refuse(struct grpc *grpc, int32_t stream_id, enum grpc_code code, const char *text);
