/* SPDX-License-Identifier: Apache-2.0 */
#include "kube/grpc.h"

#include <ctype.h>
#include <endian.h>
#include <nghttp2/nghttp2.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "kube/rpc_message.h"

#define STREAMS_MAX 16
#define OUTPUT_AHEAD_MAX (64U * 1024)
/* Before each message: a flag for compression, and its length. */
#define PREFIX_SIZE 5U

#define HEADER(name, value)                                                         \
	{                                                                           \
		(uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value), \
			NGHTTP2_NV_FLAG_NONE                                        \
	}

struct stream {
	LIST_ENTRY(stream) link;
	int32_t id;
	char method[128];
	char status[16];
	char status_text[512];
	struct buffer input;
	bool oversized;
	bool delivered;

	struct buffer output;
	struct buffer next_output;
	bool responding;
	bool last;
};

struct grpc {
	nghttp2_session *session;
	const struct grpc_handlers *handlers;
	void *userdata;
	LIST_HEAD(, stream) streams;
	size_t stream_count;
	struct buffer output;
	int failure; /* an error code of nghttp2 */
};

static bool is_server(const struct grpc *grpc)
{
	return grpc->handlers->request;
}

static void note(struct grpc *grpc, int result)
{
	if (result < 0 && !grpc->failure)
		grpc->failure = result;
}

static struct stream *stream_new(struct grpc *grpc, int32_t id)
{
	struct stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return NULL;
	stream->id = id;
	LIST_INSERT_HEAD(&grpc->streams, stream, link);
	grpc->stream_count++;
	return stream;
}

static struct stream *stream_find(const struct grpc *grpc, int32_t id)
{
	struct stream *stream = LIST_FIRST(&grpc->streams);

	while (stream && stream->id != id)
		stream = LIST_NEXT(stream, link);
	return stream;
}

static void stream_free(struct grpc *grpc, struct stream *stream)
{
	LIST_REMOVE(stream, link);
	grpc->stream_count--;
	buffer_clear(&stream->input);
	buffer_clear(&stream->output);
	buffer_clear(&stream->next_output);
	free(stream);
}

/* Returns what is wrong, or NULL. */
static const char *unwrap(const struct stream *stream, struct grpc_bytes *ret)
{
	const struct buffer *input = &stream->input;
	uint32_t length;

	if (stream->oversized)
		return "the message is past the size limit";
	if (input->failed)
		return "out of memory";
	if (input->length < PREFIX_SIZE)
		return "there is no message";
	if (input->data[0])
		return "the message is compressed";
	memcpy(&length, input->data + 1, sizeof(length));
	if (be32toh(length) != input->length - PREFIX_SIZE)
		return "the message is not of the length that it states";
	*ret = (struct grpc_bytes){ (const uint8_t *)input->data + PREFIX_SIZE, be32toh(length) };
	return NULL;
}

static void deliver(struct grpc *grpc, struct stream *stream)
{
	struct grpc_bytes message = { 0 };
	const char *failure = unwrap(stream, &message);
	struct error refusal;

	if (stream->delivered)
		return;
	stream->delivered = true;
	if (!is_server(grpc)) {
		error_write(&refusal, 0, "%s (gRPC status %s)", stream->status_text,
			    stream->status);
		if (stream->status[0] && !text_equal(stream->status, "0"))
			failure = refusal.message;
		else if (!stream->status[0] && !stream->oversized)
			failure = "the call ended without a status";
		grpc->handlers->response(grpc->userdata, failure, message);
	} else if (failure) {
		grpc_refuse(grpc, stream->id, GRPC_INVALID_ARGUMENT, failure);
	} else {
		grpc->handlers->request(grpc->userdata, stream->id, stream->method, message);
	}
	buffer_clear(&stream->input);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *userdata)
{
	struct grpc *grpc = userdata;

	(void)session;
	if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;
	/* nghttp2 holds a peer to the limit only once that has acknowledged it. */
	if (grpc->stream_count >= STREAMS_MAX || !stream_new(grpc, frame->hd.stream_id))
		return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
	return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
		     void *userdata)
{
	struct stream *stream = stream_find(userdata, frame->hd.stream_id);

	/* nghttp2 ends both with a NUL. */
	(void)session, (void)name_length, (void)value_length, (void)flags;
	if (!stream)
		return 0;
	if (text_equal((const char *)name, ":path"))
		TEXT_COPY(stream->method, (const char *)value);
	else if (text_equal((const char *)name, "grpc-status"))
		TEXT_COPY(stream->status, (const char *)value);
	else if (text_equal((const char *)name, "grpc-message"))
		TEXT_COPY(stream->status_text, (const char *)value);
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
		   size_t length, void *userdata)
{
	struct grpc *grpc = userdata;
	struct stream *stream = stream_find(grpc, stream_id);
	const size_t limit = is_server(grpc) ? GRPC_REQUEST_MAX : GRPC_RESPONSE_MAX;

	(void)session, (void)flags;
	if (!stream || stream->delivered)
		return 0;
	stream->oversized = stream->input.length + length > limit + PREFIX_SIZE;
	if (stream->oversized)
		deliver(grpc, stream);
	else
		buffer_add(&stream->input, data, length);
	return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *userdata)
{
	struct stream *stream = stream_find(userdata, frame->hd.stream_id);

	(void)session;
	if (stream && (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
	    (frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
		deliver(userdata, stream);
	return 0;
}

static int on_close(nghttp2_session *session, int32_t stream_id, uint32_t code, void *userdata)
{
	struct grpc *grpc = userdata;
	struct stream *stream = stream_find(grpc, stream_id);

	(void)session, (void)code;
	if (!stream)
		return 0;
	if (is_server(grpc))
		grpc->handlers->closed(grpc->userdata, stream_id);
	else
		deliver(grpc, stream);
	stream_free(grpc, stream);
	return 0;
}

static ssize_t read_output(nghttp2_session *session, int32_t stream_id, uint8_t *bytes, size_t size,
			   uint32_t *flags, nghttp2_data_source *source, void *userdata)
{
	const nghttp2_nv trailer = HEADER("grpc-status", "0");
	struct stream *stream = source->ptr;

	if (stream->output.length == 0) {
		buffer_clear(&stream->output);
		stream->output = TAKE_STRUCT(stream->next_output);
	}
	if (stream->output.length == 0)
		return NGHTTP2_ERR_DEFERRED;
	size = MIN(size, stream->output.length);
	memcpy(bytes, stream->output.data, size);
	buffer_consume(&stream->output, size);
	if (stream->last && stream->output.length == 0) {
		*flags |= NGHTTP2_DATA_FLAG_EOF;
		if (is_server(userdata)) {
			*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
			note(userdata, nghttp2_submit_trailer(session, stream_id, &trailer, 1));
		}
	}
	return (ssize_t)size;
}

static void wrap(struct grpc *grpc, const ProtobufCMessage *message, struct buffer *buffer)
{
	buffer_clear(buffer);
	buffer_add(buffer, (uint8_t[PREFIX_SIZE]){ 0 }, PREFIX_SIZE);
	rpc_pack(message, buffer);
	if (buffer->failed)
		note(grpc, NGHTTP2_ERR_NOMEM);
	else
		memcpy(buffer->data + 1,
		       &(uint32_t){ htobe32((uint32_t)buffer->length - PREFIX_SIZE) },
		       sizeof(uint32_t));
}

void grpc_call(struct grpc *grpc, const char *method, const ProtobufCMessage *message)
{
	const nghttp2_nv headers[] = {
		HEADER(":method", "POST"),
		HEADER(":scheme", "http"),
		HEADER(":path", method),
		HEADER(":authority", "localhost"),
		HEADER("content-type", "application/grpc"),
		HEADER("te", "trailers"),
	};
	struct stream *stream = stream_new(grpc, 0);
	const nghttp2_data_provider provider = { { .ptr = stream }, read_output };

	if (!stream) {
		note(grpc, NGHTTP2_ERR_NOMEM);
		return;
	}
	wrap(grpc, message, &stream->output);
	stream->last = true;
	stream->id = nghttp2_submit_request(grpc->session, NULL, headers, ARRAY_SIZE(headers),
					    &provider, NULL);
	note(grpc, stream->id);
}

static void respond(struct grpc *grpc, int32_t stream_id, const ProtobufCMessage *message,
		    bool last)
{
	const nghttp2_nv headers[] = { HEADER(":status", "200"),
				       HEADER("content-type", "application/grpc") };
	struct stream *stream = stream_find(grpc, stream_id);
	const nghttp2_data_provider provider = { { .ptr = stream }, read_output };

	if (!stream)
		return;
	wrap(grpc, message, &stream->next_output);
	stream->last = last;
	/* Resuming fails, and need not be done, while an earlier message is going out. */
	if (stream->responding)
		nghttp2_session_resume_data(grpc->session, stream_id);
	else
		note(grpc, nghttp2_submit_response(grpc->session, stream_id, headers,
						   ARRAY_SIZE(headers), &provider));
	stream->responding = true;
}

void grpc_answer(struct grpc *grpc, int32_t stream_id, const ProtobufCMessage *message)
{
	respond(grpc, stream_id, message, true);
}

void grpc_publish(struct grpc *grpc, int32_t stream_id, const ProtobufCMessage *message)
{
	respond(grpc, stream_id, message, false);
}

static void submit_status(struct grpc *grpc, int32_t stream_id, const char *code, const char *text)
{
	const nghttp2_nv headers[] = {
		HEADER(":status", "200"),
		HEADER("content-type", "application/grpc"),
		HEADER("grpc-status", code),
		HEADER("grpc-message", text),
	};

	note(grpc,
	     nghttp2_submit_response(grpc->session, stream_id, headers, ARRAY_SIZE(headers), NULL));
}

void grpc_refuse(struct grpc *grpc, int32_t stream_id, enum grpc_code code, const char *text)
{
	CLEANUP(buffer_clear) struct buffer escaped = { 0 };
	char number[16];

	buffer_add_text(&escaped, "vfplug: ");
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		buffer_printf(&escaped, isascii(*c) && isprint(*c) && *c != '%' ? "%c" : "%%%02X",
			      *c);
	TEXT_FORMAT(number, "%d", code);
	submit_status(grpc, stream_id, number, buffer_text(&escaped));
}

static int fail(struct error *error, int result)
{
	return error_set(error, -EPROTO, "HTTP/2: %s", nghttp2_strerror(result));
}

int grpc_feed(struct grpc *grpc, const uint8_t *bytes, size_t length, struct error *error)
{
	const ssize_t used = nghttp2_session_mem_recv(grpc->session, bytes, length);

	return used < 0 ? fail(error, (int)used) : 0;
}

int grpc_output(struct grpc *grpc, struct buffer **ret, struct error *error)
{
	while (!grpc->failure && grpc->output.length < OUTPUT_AHEAD_MAX) {
		const uint8_t *bytes;
		const ssize_t length = nghttp2_session_mem_send(grpc->session, &bytes);

		if (length <= 0) {
			note(grpc, (int)length);
			break;
		}
		buffer_add(&grpc->output, bytes, (size_t)length);
		if (grpc->output.failed)
			note(grpc, NGHTTP2_ERR_NOMEM);
	}
	if (grpc->failure)
		return fail(error, grpc->failure);
	if (grpc->output.length == 0 && !nghttp2_session_want_read(grpc->session) &&
	    !nghttp2_session_want_write(grpc->session))
		return error_set(error, -ECONNRESET, "the HTTP/2 session has ended");
	*ret = &grpc->output;
	return 0;
}

static int open_session(struct grpc *grpc)
{
	const nghttp2_settings_entry settings[] = {
		{ NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAMS_MAX },
		{ NGHTTP2_SETTINGS_ENABLE_PUSH, 0 },
	};
	nghttp2_session_callbacks *callbacks;
	int r = nghttp2_session_callbacks_new(&callbacks);

	if (r < 0)
		return r;
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
	r = is_server(grpc) ? nghttp2_session_server_new(&grpc->session, callbacks, grpc)
			    : nghttp2_session_client_new(&grpc->session, callbacks, grpc);
	nghttp2_session_callbacks_del(callbacks);
	if (r < 0)
		return r;
	return nghttp2_submit_settings(grpc->session, NGHTTP2_FLAG_NONE, settings,
				       ARRAY_SIZE(settings));
}

int grpc_new(const struct grpc_handlers *handlers, void *userdata, struct grpc **ret)
{
	CLEANUP(grpc_free) struct grpc *grpc = calloc(1, sizeof(*grpc));

	if (!grpc)
		return -ENOMEM;
	grpc->handlers = handlers;
	grpc->userdata = userdata;
	if (open_session(grpc) < 0)
		return -ENOMEM;
	*ret = TAKE_PTR(grpc);
	return 0;
}

void grpc_free(struct grpc **pointer)
{
	struct grpc *grpc = TAKE_PTR(*pointer);

	if (!grpc)
		return;
	nghttp2_session_del(grpc->session);
	for (struct stream *stream = LIST_FIRST(&grpc->streams), *next; stream; stream = next) {
		next = LIST_NEXT(stream, link);
		stream_free(grpc, stream);
	}
	buffer_clear(&grpc->output);
	free(grpc);
}
