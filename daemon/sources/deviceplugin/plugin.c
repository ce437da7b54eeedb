/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/plugin.h"

#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/sockets.h"
#include "sources/deviceplugin/advertisement.h"
#include "kubelet_plugin.pb-c.h"
#include "kube/call.h"
#include "kube/server.h"
#include "sources/deviceplugin/plugin_service.h"

#define REGISTER_METHOD "/v1beta1.Registration/Register"
/* For a connection to start watching, and for the kubelet to after it has taken a registration. */
#define WATCH_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define REFUSAL_PAUSE_USEC (2 * USEC_PER_SEC)

struct plugin {
	struct slots *slots;
	const char *directory;
	struct unit_list list;
	struct server server;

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

static void peer_publish(const struct plugin *plugin, struct server_peer *peer)
{
	if (plugin_service_publish(&plugin->list, peer->channel.grpc, peer->watch_id) < 0)
		peer->channel.finished = true;
	connection_wake(&peer->channel.connection);
}

static void on_request(void *userdata, struct server_peer *peer, int32_t stream_id,
		       const char *method, struct grpc_bytes message)
{
	struct plugin *plugin = userdata;
	const bool was_watched = plugin_is_watched(plugin);

	if (!plugin_service_answer(plugin->slots, plugin->list.resource, peer->channel.grpc,
				   stream_id, method, message) ||
	    !server_accept_watch(peer, stream_id))
		return;
	if (!was_watched)
		log_info("Offering %s to the kubelet", plugin->list.resource);
	plugin->last_warning.message[0] = '\0';
	plugin->register_after_usec = 0;
	peer_publish(plugin, peer);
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
	request.socket_name = strrchr(plugin->server.path, '/') + 1;
	request.resource = plugin->list.resource;
	return call_start(plugin->server.loop, &target, &request.base, &plugin->registration);
}

void plugin_check(struct plugin *plugin)
{
	struct error error;
	int r;

	/* A kubelet that starts removes every socket. */
	if (!server_is_there(&plugin->server)) {
		call_free(&plugin->registration);
		plugin->register_after_usec = 0;
	}
	r = server_listen(&plugin->server);
	if (r < 0) {
		error_errno(&error, r, "cannot listen on %.400s", plugin->server.path);
		warn(plugin, error.message);
		return;
	}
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
	for (size_t i = 0; changed && i < SERVER_PEERS_MAX; i++)
		if (plugin->server.peers[i].watch_id)
			peer_publish(plugin, &plugin->server.peers[i]);
}

bool plugin_is_watched(const struct plugin *plugin)
{
	return server_is_watched(&plugin->server);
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
	*plugin = (struct plugin){
		.slots = slots,
		.directory = directory,
		.server = { .loop = loop,
			    .watch_timeout_usec = WATCH_TIMEOUT_USEC,
			    .request = on_request,
			    .userdata = plugin },
	};
	if (text_replace(&plugin->list.resource, resource) < 0)
		return -ENOMEM;
	/* FNV-1a: a resource's name can be too long for a socket's. */
	for (const char *c = resource; *c; c++)
		hash = (hash ^ (uint8_t)*c) * UINT64_C(0x100000001b3);
	TEXT_FORMAT(plugin->server.path, "%s/device-plugins/vfplug-%016" PRIx64 ".sock", directory,
		    hash);
	*ret = TAKE_PTR(plugin);
	return 0;
}

void plugin_free(struct plugin **plugin)
{
	if (!*plugin)
		return;
	call_free(&(*plugin)->registration);
	server_close(&(*plugin)->server);
	unit_list_clear(&(*plugin)->list);
	pointer_free(plugin);
}
