/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

/* What a request asks for, and the answers that need no rendering. */

#define HTTP_METRICS_PATH "/metrics"

/* Returns whether it has refused the request, and then gives the library's result. The metrics need
 * the token, if there is one. */
bool http_refuse(struct MHD_Connection *connection, const char *path, const char *method,
		 const char *token, enum MHD_Result *ret);
enum MHD_Result http_answer_probe(struct MHD_Connection *connection, const char *path, bool ready);
/* The text is a constant. */
enum MHD_Result http_answer_text(struct MHD_Connection *connection, unsigned int status,
				 const char *text);
bool http_accepts_gzip(struct MHD_Connection *connection);
