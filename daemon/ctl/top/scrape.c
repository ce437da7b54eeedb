/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/top/scrape.h"

#include "base/error.h"
#include "base/text.h"
#include "stream.h"
#include "vfplug.h"

#define REQUEST "GET /metrics HTTP/1.0\r\n\r\n"
#define LENGTH_HEADER "\r\nContent-Length:"
#define CONNECT_TIMEOUT_MSEC 1000
#define RESPONSE_MAX_MIB 256U

int scrape_start(struct scrape *scrape, const char *runtime_dir, struct error *error)
{
	const uint64_t deadline_msec = stream_now_msec() + CONNECT_TIMEOUT_MSEC;
	char path[PATH_MAX];
	int r = -ENAMETOOLONG;

	if (TEXT_FORMAT(path, "%s/" VFPLUG_METRICS_SOCKET, runtime_dir))
		r = stream_connect(path, deadline_msec);
	if (r == -ENOENT || r == -ECONNREFUSED)
		return error_set(error, r, "vfplugd is not running: nothing listens on %s", path);
	if (r == -EACCES || r == -EPERM)
		return error_set(error, r, "only root and the group vfplug may use %s", path);
	if (r < 0)
		return error_errno(error, r, "cannot connect to %s", path);
	scrape->fd = r;
	r = stream_send(scrape->fd, REQUEST, strlen(REQUEST), deadline_msec);
	return r < 0 ? error_errno(error, r, "cannot talk to vfplugd") : 0;
}

int scrape_find_body(const char *response, size_t length, const char **ret, struct error *error)
{
	const char *head_end = strstr(response, "\r\n\r\n");
	const char *header = strcasestr(response, LENGTH_HEADER);
	const char *body = head_end ? head_end + strlen("\r\n\r\n") : NULL;

	if (!body || (header && header < head_end &&
		      strtoull(header + strlen(LENGTH_HEADER), NULL, 10) !=
			      length - (size_t)(body - response)))
		return error_set(error, -EBADMSG, "vfplugd hung up before it had answered");
	if (!text_after(response, "HTTP/1.0 200 ") && !text_after(response, "HTTP/1.1 200 "))
		return error_set(error, -EBADMSG, "vfplugd answered \"%.*s\"",
				 (int)strcspn(response, "\r"), response);
	*ret = body;
	return 0;
}

int scrape_continue(struct scrape *scrape, struct error *error)
{
	struct buffer *received = &scrape->received;
	const int r = buffer_read(received, scrape->fd, RESPONSE_MAX_MIB * 1024 * 1024);

	if (r == 0 || r == -ECONNRESET)
		return scrape_find_body(buffer_text(received), received->length, &scrape->body,
					error);
	if (r == -EFBIG)
		return error_set(error, -EMSGSIZE, "the metrics are over the limit of %u MiB",
				 RESPONSE_MAX_MIB);
	return r < 0 ? error_errno(error, r, "cannot talk to vfplugd") : 0;
}

void scrape_clear(struct scrape *scrape)
{
	fd_close(&scrape->fd);
	buffer_clear(&scrape->received);
	scrape->body = NULL;
}
