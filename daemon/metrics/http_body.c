/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/http_body.h"

#define ZLIB_CONST
#include <zlib.h>

#include "metrics/http_request.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"
/* The largest window, and 16 for gzip's wrapper. */
#define GZIP_WINDOW_BITS (15 + 16)
#define GZIP_MEMORY_LEVEL 8

struct held {
	struct buffer bytes;
	size_t *held_bytes;
};

static void held_free(void *userdata)
{
	struct held *held = userdata;

	*held->held_bytes -= held->bytes.length;
	buffer_clear(&held->bytes);
	free(held);
}

/* Takes the bytes. NULL without memory. */
static struct MHD_Response *response_of(const struct http_body *body, struct buffer *bytes,
					bool gzip)
{
	struct held *held = bytes->failed ? NULL : malloc(sizeof(*held));
	struct MHD_Response *response;

	if (!held)
		return NULL;
	*held = (struct held){ *bytes, body->held_bytes };
	/* Should this fail, no later reader may take the empty text for the metrics. */
	*bytes = (struct buffer){ .failed = true };
	*held->held_bytes += held->bytes.length;
	response = MHD_create_response_from_buffer_with_free_callback_cls(
		held->bytes.length, (void *)buffer_text(&held->bytes), held_free, held);
	if (!response) {
		held_free(held);
		return NULL;
	}
	if (MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, METRICS_TYPE) &&
	    MHD_add_response_header(response, MHD_HTTP_HEADER_VARY,
				    MHD_HTTP_HEADER_ACCEPT_ENCODING) &&
	    (!gzip || MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip")))
		return response;
	MHD_destroy_response(response);
	return NULL;
}

static void add_compressed(struct buffer *out, const struct buffer *text)
{
	z_stream stream = { .next_in = (const Bytef *)buffer_text(text),
			    .avail_in = (uInt)text->length };
	int status = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
				  GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	while (status == Z_OK) {
		Bytef chunk[16384];

		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, Z_FINISH);
		buffer_add(out, chunk, sizeof(chunk) - stream.avail_out);
	}
	deflateEnd(&stream);
	out->failed = out->failed || text->failed || status != Z_STREAM_END;
}

void http_body_answer(struct http_body *body, struct MHD_Connection *connection, bool gzip)
{
	CLEANUP(buffer_clear) struct buffer compressed = { 0 };
	struct MHD_Response **response = gzip ? &body->compressed : &body->plain;

	if (!*response && gzip)
		add_compressed(&compressed, &body->text);
	if (!*response)
		*response = response_of(body, gzip ? &compressed : &body->text, gzip);
	if (*response)
		MHD_queue_response(connection, MHD_HTTP_OK, *response);
	else
		http_answer_text(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "Out of memory.\n");
}

void http_body_clear(struct http_body *body)
{
	buffer_clear(&body->text);
	if (body->plain)
		MHD_destroy_response(TAKE_PTR(body->plain));
	if (body->compressed)
		MHD_destroy_response(TAKE_PTR(body->compressed));
}
