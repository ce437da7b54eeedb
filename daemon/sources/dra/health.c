/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/health.h"

#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "kubelet_dra.pb-c.h"

/* The kubelet forgets it after 30 s. */
#define REPEAT_USEC (10 * USEC_PER_SEC)

enum {
	HEALTHY = 1,
	UNHEALTHY = 2
};

struct entry {
	const struct grant *grant;
	Dra__Health health;
	Dra__DeviceName name;
};

/* A cordon is no fault. */
static bool is_well(const struct core *core, size_t index, const struct device_view *device)
{
	const struct attachment_view *attachment = &device->attachment;
	const char *reason;

	if (view_device_state(core, index, &reason) == DEVICE_QUARANTINED)
		return false;
	if (attachment->attached && attachment->carrier_known)
		return attachment->has_carrier;
	return (device->present || attachment->lease) && !device->info->no_carrier;
}

/* A PF is well while any of its devices is. */
static void judge(const struct core *core, struct entry *entries, size_t count)
{
	struct device_view device;

	for (size_t i = 0; count > 0 && view_device(core, i, &device); i++) {
		struct device_names names;

		if (!device.pool_name || device.is_hca || !is_well(core, i, &device))
			continue;
		names = device_names(device.hardware);
		for (size_t j = 0; j < count; j++)
			if (device_names_fit(&names, entries[j].grant) &&
			    text_equal(device.pool_name, entries[j].grant->pool))
				entries[j].health.health = HEALTHY;
	}
}

static size_t list(const struct claims *claims, struct entry *entries)
{
	const time_t now = time(NULL);
	size_t count = 0;

	for (size_t i = 0; i < claims->count; i++)
		for (size_t j = 0; j < claims->items[i]->claim.grant_count; j++) {
			struct grant *grant = &claims->items[i]->claim.grants[j];
			struct entry *entry = &entries[count];
			bool known = false;

			for (size_t k = 0; k < count; k++)
				known |= text_equal(entries[k].name.device, grant->device) &&
					 text_equal(entries[k].name.pool, grant->slice_pool);
			if (known)
				continue;
			*entry = (struct entry){ grant, DRA__HEALTH__INIT, DRA__DEVICE_NAME__INIT };
			entry->name.pool = grant->slice_pool;
			entry->name.device = grant->device;
			entry->health.name = &entry->name;
			entry->health.health = UNHEALTHY;
			entry->health.time = now;
			count++;
		}
	return count;
}

void health_feed_advance(struct health_feed *feed, const struct claims *claims,
			 struct server *server)
{
	CLEANUP(pointer_free) struct entry *entries = NULL;
	CLEANUP(pointer_free) Dra__Health **devices = NULL;
	Dra__HealthList message = DRA__HEALTH_LIST__INIT;
	uint32_t hash = TEXT_HASH_START;
	size_t room = 1;

	if (!server_is_watched(server))
		return;
	for (size_t i = 0; i < claims->count; i++)
		room += claims->items[i]->claim.grant_count;
	entries = calloc(room, sizeof(*entries));
	message.devices = devices = calloc(room, sizeof(*devices));
	if (!entries || !devices)
		return;
	message.n_devices = list(claims, entries);
	judge(claims->core, entries, message.n_devices);
	for (size_t i = 0; i < message.n_devices; i++) {
		devices[i] = &entries[i].health;
		hash = text_hash(text_hash(hash, entries[i].name.device),
				 devices[i]->health == HEALTHY ? "+" : "-");
	}
	if (hash == feed->hash && clock_now_usec() < feed->due_usec)
		return;
	*feed = (struct health_feed){ hash, clock_now_usec() + REPEAT_USEC };
	for (struct server_peer *peer = server->peers; peer < server->peers + SERVER_PEERS_MAX;
	     peer++)
		if (peer->watch_id) {
			grpc_publish(peer->channel.grpc, peer->watch_id, &message.base);
			connection_wake(&peer->channel.connection);
		}
}
