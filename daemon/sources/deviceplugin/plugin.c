/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/plugin.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/listen.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/sockets.h"
#include "sources/deviceplugin/advertisement.h"
#include "kubelet_plugin.pb-c.h"
#include "kube/call.h"
#include "kube/channel.h"
#include "sources/deviceplugin/plugin_service.h"

#define REGISTER_METHOD "/v1beta1.Registration/Register"
/* The kubelet makes one. */
#define PEERS_MAX 4
/* For a connection to start watching, and for the kubelet to after it has taken a registration. */
#define WATCH_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define REFUSAL_PAUSE_USEC (2 * USEC_PER_SEC)

struct peer {
	struct plugin *plugin;
	struct channel channel;
	int32_t watch_id; /* its stream of ListAndWatch, or 0 */
	uint64_t accepted_usec; /* 0: there is no connection */
};

struct plugin {
	struct loop *loop;
	struct slots *slots;
	const char *directory;
	struct unit_list list;

	char path[PATH_MAX];
	int fd;
	struct stat file; /* of the socket, to tell it from one that has replaced it */
	struct watch *listener;
	struct peer peers[PEERS_MAX];

	struct call *registration;
	uint64_t register_after_usec;
	struct error last_warning;
};

static void warn(struct plugin *plugin, const char *problem)
{
	if (!text_equal(plugin->last_warning.message, problem))
		log_warning("Cannot offer %s to the kubelet: %s; retrying", plugin->list.resource,
			    problem);
	TEXT_COPY(plugin->last_warning.message, problem);
}

static void peer_close(struct peer *peer)
{
	channel_close(&peer->channel);
	*peer = (struct peer){ 0 };
}

static void peer_publish(struct peer *peer)
{
	if (plugin_service_publish(&peer->plugin->list, peer->channel.grpc, peer->watch_id) < 0)
		peer->channel.finished = true;
	connection_wake(&peer->channel.connection);
}

static void on_request(void *userdata, int32_t stream_id, const char *method,
		       struct grpc_bytes message)
{
	struct peer *peer = userdata;
	struct plugin *plugin = peer->plugin;

	if (!plugin_service_answer(plugin->slots, plugin->list.resource, peer->channel.grpc,
				   stream_id, method, message))
		return;
	if (peer->watch_id) {
		grpc_refuse(peer->channel.grpc, stream_id, GRPC_RESOURCE_EXHAUSTED,
			    "this connection is watching already");
		return;
	}
	if (!plugin_is_watched(plugin))
		log_info("Offering %s to the kubelet", plugin->list.resource);
	plugin->last_warning.message[0] = '\0';
	plugin->register_after_usec = 0;
	peer->watch_id = stream_id;
	watch_stop(peer->channel.connection.deadline);
	peer_publish(peer);
}

static void on_stream_closed(void *userdata, int32_t stream_id)
{
	struct peer *peer = userdata;

	if (stream_id != peer->watch_id)
		return;
	peer->watch_id = 0;
	watch_arm(peer->channel.connection.deadline, WATCH_TIMEOUT_USEC);
}

static void on_peer_ended(void *userdata, const char *why)
{
	struct peer *peer = userdata;

	log_debug("A connection for %s has ended: %s", peer->plugin->list.resource, why);
	peer_close(peer);
}

/* A place that is unused, or else that of the oldest connection, one that is not watching first. */
static struct peer *make_room(struct plugin *plugin)
{
	struct peer *best = &plugin->peers[0];

	for (struct peer *peer = best + 1; peer < plugin->peers + PEERS_MAX; peer++)
		if (!peer->watch_id == !best->watch_id ? peer->accepted_usec < best->accepted_usec
						       : !peer->watch_id)
			best = peer;
	peer_close(best);
	return best;
}

static void on_connection(void *userdata, uint32_t events)
{
	static const struct grpc_handlers handlers = { .request = on_request,
						       .closed = on_stream_closed };
	struct plugin *plugin = userdata;
	const int fd = accept4(plugin->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct peer *peer;

	(void)events;
	if (fd < 0) {
		/* Without a descriptor to spare it would spin. The next check listens again. */
		if (errno != EAGAIN && errno != EINTR)
			watch_set_events(plugin->listener, 0);
		return;
	}
	peer = make_room(plugin);
	if (channel_open(&peer->channel, plugin->loop, fd, &handlers, on_peer_ended, peer) < 0)
		return;
	peer->plugin = plugin;
	peer->accepted_usec = clock_now_usec();
	watch_arm(peer->channel.connection.deadline, WATCH_TIMEOUT_USEC);
}

/* The open descriptor keeps the inode's number from being used again. */
static bool socket_is_there(const struct plugin *plugin)
{
	struct stat now;

	return plugin->fd >= 0 && lstat(plugin->path, &now) == 0 &&
	       now.st_dev == plugin->file.st_dev && now.st_ino == plugin->file.st_ino;
}

static void stop_listening(struct plugin *plugin)
{
	if (socket_is_there(plugin))
		unlink(plugin->path);
	for (size_t i = 0; i < PEERS_MAX; i++)
		peer_close(&plugin->peers[i]);
	call_free(&plugin->registration);
	watch_free(&plugin->listener);
	fd_close(&plugin->fd);
	plugin->register_after_usec = 0;
}

static int start_listening(struct plugin *plugin)
{
	int r = listen_unix(plugin->path, 0600, (gid_t)-1);

	if (r < 0)
		return r;
	plugin->fd = r;
	if (lstat(plugin->path, &plugin->file) < 0)
		r = -errno;
	else
		r = watch_new_fd(plugin->loop, plugin->fd, EPOLLIN, on_connection, plugin,
				 &plugin->listener);
	if (r < 0)
		stop_listening(plugin);
	return r;
}

static void on_registered(void *userdata, const char *failure, struct grpc_bytes response)
{
	struct plugin *plugin = userdata;

	(void)response;
	call_free(&plugin->registration);
	if (failure)
		warn(plugin, failure);
	if (!plugin_is_watched(plugin))
		plugin->register_after_usec =
			clock_now_usec() + (failure ? REFUSAL_PAUSE_USEC : WATCH_TIMEOUT_USEC);
}

static int start_registration(struct plugin *plugin)
{
	Plugin__Registration request = PLUGIN__REGISTRATION__INIT;
	char path[PATH_MAX];
	const struct call_target target = { path, REGISTER_METHOD, on_registered, plugin };

	TEXT_FORMAT(path, "%s/" KUBELET_REGISTRATION_SOCKET, plugin->directory);
	request.version = "v1beta1";
	request.socket_name = strrchr(plugin->path, '/') + 1;
	request.resource = plugin->list.resource;
	return call_start(plugin->loop, &target, &request.base, &plugin->registration);
}

void plugin_check(struct plugin *plugin)
{
	struct error error;
	int r = 0;

	/* A kubelet that starts removes every socket. */
	if (!socket_is_there(plugin)) {
		stop_listening(plugin);
		r = start_listening(plugin);
	}
	if (r < 0) {
		error_errno(&error, r, "cannot listen on %.400s", plugin->path);
		warn(plugin, error.message);
		return;
	}
	watch_set_events(plugin->listener, EPOLLIN);
	if (plugin_is_watched(plugin) || plugin->registration ||
	    clock_now_usec() < plugin->register_after_usec)
		return;
	r = start_registration(plugin);
	/* The lister tells of a kubelet that is not there. */
	if (r < 0 && r != -ENOENT && r != -ECONNREFUSED) {
		error_errno(&error, r, "cannot connect to its registration socket");
		warn(plugin, error.message);
	}
}

static bool lists_differ(const struct unit_list *a, const struct unit_list *b)
{
	for (size_t i = 0; i < a->count && i < b->count; i++)
		if (unit_compare(&a->units[i], &b->units[i]) ||
		    a->units[i].healthy != b->units[i].healthy)
			return true;
	return a->count != b->count;
}

void plugin_advertise(struct plugin *plugin, struct unit_list *list)
{
	const struct unit_list old = plugin->list;
	const bool changed = lists_differ(&old, list);

	if (list->cut && !old.cut)
		log_warning("Offering only %u units of %s, the limit; raise bandwidthUnit",
			    ADVERTISED_UNITS_MAX, list->resource);
	plugin->list = *list;
	*list = old;
	for (size_t i = 0; changed && i < PEERS_MAX; i++)
		if (plugin->peers[i].watch_id)
			peer_publish(&plugin->peers[i]);
}

bool plugin_is_watched(const struct plugin *plugin)
{
	for (size_t i = 0; i < PEERS_MAX; i++)
		if (plugin->peers[i].watch_id)
			return true;
	return false;
}

const char *plugin_resource(const struct plugin *plugin)
{
	return plugin->list.resource;
}

int plugin_new(struct loop *loop, struct slots *slots, const char *directory, const char *resource,
	       struct plugin **ret)
{
	CLEANUP(pointer_free) struct plugin *plugin = malloc(sizeof(*plugin));
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	if (!plugin)
		return -ENOMEM;
	*plugin = (struct plugin){ .loop = loop, .slots = slots, .directory = directory, .fd = -1 };
	if (text_replace(&plugin->list.resource, resource) < 0)
		return -ENOMEM;
	/* FNV-1a: a resource's name can be too long for a socket's. */
	for (const char *c = resource; *c; c++)
		hash = (hash ^ (uint8_t)*c) * UINT64_C(0x100000001b3);
	TEXT_FORMAT(plugin->path, "%s/device-plugins/vfplug-%016" PRIx64 ".sock", directory, hash);
	*ret = TAKE_PTR(plugin);
	return 0;
}

void plugin_free(struct plugin **plugin)
{
	if (!*plugin)
		return;
	stop_listening(*plugin);
	unit_list_clear(&(*plugin)->list);
	pointer_free(plugin);
}
