/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/http_request.h"

#include <strings.h>

#include "base/text.h"

#define LIVENESS_PATH "/healthz"
#define READINESS_PATH "/readyz"
#define SCHEME "Bearer "
#define BLANKS " \t"

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

enum MHD_Result http_answer_text(struct MHD_Connection *connection, unsigned int status,
				 const char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; charset=utf-8");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	if (status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static bool announces_body(struct MHD_Connection *connection)
{
	const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);

	return (length && !text_equal(length, "0")) ||
	       header(connection, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

/* It takes as long wherever the two differ. */
static bool shows_token(struct MHD_Connection *connection, const char *token)
{
	const char *shown = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
	const size_t length = strlen(token);
	volatile unsigned char difference = 0;

	if (!shown || strncasecmp(shown, SCHEME, strlen(SCHEME)) != 0)
		return false;
	shown += strlen(SCHEME);
	shown += strspn(shown, BLANKS);
	if (strlen(shown) != length)
		return false;
	for (size_t i = 0; i < length; i++)
		difference |= (unsigned char)(shown[i] ^ token[i]);
	return difference == 0;
}

bool http_refuse(struct MHD_Connection *connection, const char *path, const char *method,
		 const char *token, enum MHD_Result *ret)
{
	const bool for_metrics = text_equal(path, HTTP_METRICS_PATH);

	if (!for_metrics && !text_equal(path, LIVENESS_PATH) && !text_equal(path, READINESS_PATH))
		*ret = http_answer_text(connection, MHD_HTTP_NOT_FOUND,
					"Only /metrics, /healthz and /readyz are here.\n");
	else if (!text_equal(method, MHD_HTTP_METHOD_GET) &&
		 !text_equal(method, MHD_HTTP_METHOD_HEAD))
		*ret = http_answer_text(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
					"Use GET or HEAD.\n");
	else if (announces_body(connection))
		*ret = http_answer_text(connection, MHD_HTTP_CONTENT_TOO_LARGE,
					"A request may have no body.\n");
	else if (for_metrics && token && !shows_token(connection, token))
		*ret = http_answer_text(connection, MHD_HTTP_UNAUTHORIZED,
					"The bearer token is missing or wrong.\n");
	else
		return false;
	return true;
}

enum MHD_Result http_answer_probe(struct MHD_Connection *connection, const char *path, bool ready)
{
	if (ready || text_equal(path, LIVENESS_PATH))
		return http_answer_text(connection, MHD_HTTP_OK, "ok\n");
	return http_answer_text(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
				"The daemon is starting or stopping.\n");
}

/* What follows a coding's name, as in ";q=0.0, br". */
static bool has_no_weight(const char *rest)
{
	rest += strspn(rest, BLANKS ";");
	if (strncasecmp(rest, "q=", 2) != 0)
		return false;
	rest += 2 + strspn(rest + 2, "0.");
	return *rest < '1' || *rest > '9';
}

bool http_accepts_gzip(struct MHD_Connection *connection)
{
	const char *list = header(connection, MHD_HTTP_HEADER_ACCEPT_ENCODING);

	for (; list; list = strchr(list, ',')) {
		list += strspn(list, BLANKS ",");
		if (strcspn(list, BLANKS ",;") == strlen("gzip") &&
		    strncasecmp(list, "gzip", strlen("gzip")) == 0)
			return !has_no_weight(list + strlen("gzip"));
	}
	return false;
}
