/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/metrics.h"

#include <grp.h>
#include <limits.h>

#include "base/array.h"
#include "base/error.h"
#include "base/listen.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/strv.h"
#include "base/text.h"
#include "metrics/collect.h"
#include "metrics/http.h"

#include "vfplug.h"

#define METRICS_GROUP "vfplug"

struct listener {
	char address[160];
	struct http_server *server;
};

struct metrics {
	struct loop *loop;
	struct collector *collector;
	struct http_server *local;
	char own_path[PATH_MAX]; /* empty if the socket is the service manager's */
	struct listener *listeners;
	size_t listener_count;
};

static void render(void *userdata, struct buffer *body)
{
	const struct metrics *metrics = userdata;

	collector_render(metrics->collector, body);
}

int metrics_new(struct loop *loop, struct core *core, const char *runtime_dir, struct metrics **ret,
		struct error *error)
{
	CLEANUP(metrics_free) struct metrics *metrics = malloc(sizeof(*metrics));
	int fd, r;

	if (!metrics)
		return error_no_memory(error);
	*metrics = (struct metrics){ .loop = loop };
	r = collector_new(loop, core, &metrics->collector);
	if (r < 0)
		return error_errno(error, r, "cannot set up the metrics");
	fd = service_take_socket();
	if (fd < 0) {
		const struct group *group = getgrnam(METRICS_GROUP);

		TEXT_FORMAT(metrics->own_path, "%s/" VFPLUG_METRICS_SOCKET, runtime_dir);
		fd = listen_unix(metrics->own_path, 0660, group ? group->gr_gid : (gid_t)-1);
	}
	if (fd < 0)
		return error_errno(error, fd, "cannot listen on %s", metrics->own_path);
	r = http_server_new(loop, fd, render, metrics, &metrics->local, error);
	if (r == 0)
		*ret = TAKE_PTR(metrics);
	return r;
}

static int open_one(struct metrics *metrics, const char *address, struct error *error)
{
	struct listener *listener;
	int r;

	for (size_t i = 0; i < metrics->listener_count; i++)
		if (text_equal(metrics->listeners[i].address, address))
			return 0;
	listener = ARRAY_ADD(metrics->listeners, metrics->listener_count);
	if (!listener)
		return error_no_memory(error);
	TEXT_COPY(listener->address, address);
	r = listen_tcp(address);
	if (r < 0)
		error_errno(error, r, "metrics.listen: cannot listen on %s", address);
	else
		r = http_server_new(metrics->loop, r, render, metrics, &listener->server, error);
	if (r < 0)
		metrics->listener_count--;
	return r;
}

/* Closes first: the new address may be a wider one on the same port. */
static int converge(struct metrics *metrics, const struct strv *addresses, struct error *error)
{
	int r = 0;

	for (size_t i = metrics->listener_count; i-- > 0;)
		if (!strv_contains(addresses, metrics->listeners[i].address)) {
			http_server_free(&metrics->listeners[i].server);
			ARRAY_REMOVE(metrics->listeners, metrics->listener_count, i);
		}
	for (size_t i = 0; r == 0 && i < addresses->count; i++)
		r = open_one(metrics, addresses->items[i], error);
	return r;
}

int metrics_listen(struct metrics *metrics, const struct strv *addresses, struct error *error)
{
	CLEANUP(strv_clear) struct strv before = { 0 };
	struct error restore_error;
	int r;

	for (size_t i = 0; i < metrics->listener_count; i++)
		if (strv_add(&before, metrics->listeners[i].address) < 0)
			return error_no_memory(error);
	r = converge(metrics, addresses, error);
	if (r < 0 && converge(metrics, &before, &restore_error) < 0)
		log_error("%s", restore_error.message);
	return r;
}

void metrics_free(struct metrics **pointer)
{
	struct metrics *metrics = TAKE_PTR(*pointer);

	if (!metrics)
		return;
	for (size_t i = 0; i < metrics->listener_count; i++)
		http_server_free(&metrics->listeners[i].server);
	http_server_free(&metrics->local);
	if (metrics->own_path[0])
		unlink(metrics->own_path);
	collector_free(&metrics->collector);
	free(metrics->listeners);
	free(metrics);
}
