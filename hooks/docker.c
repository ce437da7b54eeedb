/* SPDX-License-Identifier: Apache-2.0 */
#include "docker.h"

#include <string.h>

#include "base/error.h"
#include "stream.h"
#include "container_info.h"
#include "vfplug.h"

/* A container is "/NAME", and also "/OTHER/ALIAS" for each link to it. */
static void take_name(struct json_span names, struct container_info *info)
{
	struct json_span key, item = { 0 };
	char path[CONTAINER_NAME_SIZE + 1] = "";

	while (json_span_next(names, &key, &item))
		if (json_span_copy(item, path, sizeof(path)) && strrchr(path, '/') == path) {
			memcpy(info->name, path + 1, sizeof(info->name));
			return;
		}
}

static int find_container(struct json_span list, const char *id, struct container_info *info,
			  struct error *error)
{
	struct json_span key, entry = { 0 };

	while (json_span_next(list, &key, &entry)) {
		int r;

		if (!json_span_equals(json_span_get(entry, "Id"), id))
			continue;
		r = container_info_set(info, json_span_get(entry, "Labels"),
				       (struct json_span){ 0 }, error);
		if (r == 0)
			take_name(json_span_get(entry, "Names"), info);
		return r;
	}
	return error_set(error, -ENOENT, "it does not list the container");
}

int docker_parse_response(const char *text, size_t length, const char *id,
			  struct container_info *info, struct error *error)
{
	const size_t status_offset = strlen("HTTP/1.0 ");
	const char *body = memmem(text, length, "\r\n\r\n", 4);
	struct json_span content = { 0 };
	char message[256];
	int r;

	if (!body || (size_t)(body - text) < status_offset + 3 || memcmp(text, "HTTP/1.", 7) != 0)
		return error_set(error, -EBADMSG, "its answer is not HTTP");
	body += 4;
	r = json_span_parse(body, length - (size_t)(body - text), &content);
	if (memcmp(text + status_offset, "200", 3) != 0) {
		json_span_copy(json_span_get(content, "message"), message, sizeof(message));
		return error_set(error, -EREMOTEIO, "it answered with status %.3s%s%s",
				 text + status_offset, message[0] ? ": " : "", message);
	}
	if (r < 0 || !json_span_is_array(content))
		return error_set(error, -EBADMSG, "its answer is not a JSON array");
	return find_container(content, id, info, error);
}

/* The list is the one call that does not wait for the container's lock, which is held while hooks
 * run. HTTP/1.0 rules out a chunked answer. */
static int fetch_list(const char *socket_path, const char *id, uint64_t deadline_msec,
		      struct buffer *response)
{
	CLEANUP(buffer_clear) struct buffer request = { 0 };
	CLEANUP(fd_close) int fd = stream_connect(socket_path, deadline_msec);
	int r;

	if (fd < 0)
		return fd;
	buffer_printf(
		&request,
		"GET /containers/json?all=1&filters=%%7B%%22id%%22%%3A%%5B%%22%s%%22%%5D%%7D HTTP/1.0\r\nHost: localhost\r\n\r\n",
		id);
	if (request.failed)
		return -ENOMEM;
	r = stream_send(fd, request.data, request.length, deadline_msec);
	return r < 0 ? r : stream_read_all(fd, response, VFPLUG_MESSAGE_MAX, deadline_msec);
}

int docker_look_up(const char *socket_path, const char *id, uint64_t timeout_msec,
		   struct container_info *info, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer response = { 0 };
	int r = fetch_list(socket_path, id, stream_now_msec() + timeout_msec, &response);

	if (r < 0)
		error_write(error, 0, "%s", strerror(-r));
	else
		r = docker_parse_response(buffer_text(&response), response.length, id, info, error);
	return r < 0 ? error_prefix(error, r, "Docker at %s", socket_path) : 0;
}
