/* SPDX-License-Identifier: Apache-2.0 */
#include "docker.h"

#include <string.h>

#include "cause.h"
#include "ctl/stream.h"
#include "listing.h"
#include "vfplug.h"

/* A container is "/NAME", and also "/OTHER/ALIAS" for each link to it. */
static void take_name(struct slice names, struct listing *listing)
{
	struct slice key, item = { 0 };
	char path[LISTING_NAME_SIZE + 1] = "";

	while (slice_next(names, &key, &item))
		if (slice_copy(item, path, sizeof(path)) && strrchr(path, '/') == path) {
			memcpy(listing->name, path + 1, sizeof(listing->name));
			return;
		}
}

static int find_container(struct slice list, const char *id, struct listing *listing,
			  struct cause *cause)
{
	struct slice key, entry = { 0 };

	while (slice_next(list, &key, &entry)) {
		int r;

		if (!slice_equals(slice_get(entry, "Id"), id))
			continue;
		r = listing_set(listing, slice_get(entry, "Labels"), (struct slice){ 0 }, cause);
		if (r == 0)
			take_name(slice_get(entry, "Names"), listing);
		return r;
	}
	return cause_set(cause, -ENOENT, "it does not list the container");
}

int docker_parse_response(const char *text, size_t length, const char *id, struct listing *listing,
			  struct cause *cause)
{
	const size_t status_offset = strlen("HTTP/1.0 ");
	const char *body = memmem(text, length, "\r\n\r\n", 4);
	struct slice content = { 0 };
	char message[256];
	int r;

	if (!body || (size_t)(body - text) < status_offset + 3 || memcmp(text, "HTTP/1.", 7) != 0)
		return cause_set(cause, -EBADMSG, "its answer is not HTTP");
	body += 4;
	r = slice_parse(body, length - (size_t)(body - text), &content);
	if (memcmp(text + status_offset, "200", 3) != 0) {
		slice_copy(slice_get(content, "message"), message, sizeof(message));
		return cause_set(cause, -EREMOTEIO, "it answered with status %.3s%s%s",
				 text + status_offset, message[0] ? ": " : "", message);
	}
	if (r < 0 || !slice_is_array(content))
		return cause_set(cause, -EBADMSG, "its answer is not a JSON array");
	return find_container(content, id, listing, cause);
}

/* The list is the one call that does not wait for the container's lock, which is held while hooks
 * run. HTTP/1.0 rules out a chunked answer. */
static int fetch_list(const char *socket_path, const char *id, uint64_t deadline_msec,
		      struct bytes *response)
{
	CLEANUP(bytes_clear) struct bytes request = { 0 };
	CLEANUP(fd_close) int fd = stream_connect(socket_path, deadline_msec);
	int r;

	if (fd < 0)
		return fd;
	bytes_add_text(&request, "GET /containers/json?all=1&filters=%7B%22id%22%3A%5B%22");
	bytes_add_text(&request, id);
	bytes_add_text(&request, "%22%5D%7D HTTP/1.0\r\nHost: localhost\r\n\r\n");
	if (request.failed)
		return -ENOMEM;
	r = stream_send(fd, request.data, request.length, deadline_msec);
	return r < 0 ? r : bytes_read_all(response, fd, VFPLUG_MESSAGE_MAX, deadline_msec);
}

int docker_look_up(const char *socket_path, const char *id, uint64_t timeout_msec,
		   struct listing *listing, struct cause *cause)
{
	CLEANUP(bytes_clear) struct bytes response = { 0 };
	int r = fetch_list(socket_path, id, stream_now_msec() + timeout_msec, &response);

	if (r < 0)
		cause_write(cause, "%s", strerror(-r));
	else
		r = docker_parse_response(bytes_text(&response), response.length, id, listing,
					  cause);
	return r < 0 ? cause_set(cause, r, "Docker at %s: %s", socket_path, cause->text) : 0;
}
