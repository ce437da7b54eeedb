/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <microhttpd.h>

#include "base/buffer.h"

/* One rendering, shared by the requests that waited for it. */
struct http_body {
	struct buffer text;
	size_t *held_bytes; /* counts what is kept until its last reader is done */
	struct MHD_Response *plain;
	struct MHD_Response *compressed;
};

/* The first plain answer takes the text, so ask for the compressed ones before. */
void http_body_answer(struct http_body *body, struct MHD_Connection *connection, bool gzip);
void http_body_clear(struct http_body *body);
