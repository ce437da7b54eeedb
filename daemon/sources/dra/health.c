/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/health.h"

#include <assert.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "kubelet_dra.pb-c.h"
#include "sources/dra/text_index.h"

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

static void mark_well(struct entry *entries, const struct text_index *by_device, const char *name,
		      const char *pool)
{
	FOR_EACH_INDEXED(found, by_device, name) {
		struct entry *entry = &entries[found->position];

		assert(entry->grant);
		if (text_equal(pool, entry->grant->pool))
			entry->health.health = HEALTHY;
	}
}

/* A PF is well while any of its devices is. */
static void judge(const struct core *core, struct entry *entries,
		  const struct text_index *by_device)
{
	struct device_view device;

	for (size_t i = 0; by_device->count > 0 && view_device(core, i, &device); i++) {
		struct device_names names;

		if (!device.pool_name || device.is_hca || !is_well(core, i, &device))
			continue;
		names = device_names(device.hardware);
		mark_well(entries, by_device, names.own.text, device.pool_name);
		mark_well(entries, by_device, names.shared.text, device.pool_name);
	}
}

/* An entry for each grant. */
static int list(const struct claims *claims, struct entry *entries, struct text_index *by_device)
{
	const time_t now = time(NULL);

	for (size_t i = 0; i < claims->count; i++)
		for (size_t j = 0; j < claims->items[i]->claim.grant_count; j++) {
			struct grant *grant = &claims->items[i]->claim.grants[j];
			struct entry *entry = &entries[by_device->count];

			*entry = (struct entry){ grant, DRA__HEALTH__INIT, DRA__DEVICE_NAME__INIT };
			entry->name.pool = grant->slice_pool;
			entry->name.device = grant->device;
			entry->health.name = &entry->name;
			entry->health.health = UNHEALTHY;
			entry->health.time = now;
			if (text_index_add(by_device, grant->device, by_device->count) < 0)
				return -ENOMEM;
		}
	text_index_sort(by_device);
	return 0;
}

/* The grants of one PF share their device. */
static bool is_first(const struct entry *entries, const struct text_index *by_device, size_t index)
{
	const struct grant *grant = entries[index].grant;

	assert(grant);
	FOR_EACH_INDEXED(found, by_device, grant->device) {
		const struct grant *other = entries[found->position].grant;

		assert(other);
		if (text_equal(other->slice_pool, grant->slice_pool))
			return found->position == index;
	}
	return false;
}

void health_feed_advance(struct health_feed *feed, const struct claims *claims,
			 struct server *server)
{
	CLEANUP(pointer_free) struct entry *entries = NULL;
	CLEANUP(pointer_free) Dra__Health **devices = NULL;
	CLEANUP(text_index_clear) struct text_index by_device = { 0 };
	Dra__HealthList message = DRA__HEALTH_LIST__INIT;
	uint32_t hash = TEXT_HASH_START;
	size_t room = 1;

	if (!server_is_watched(server))
		return;
	for (size_t i = 0; i < claims->count; i++)
		room += claims->items[i]->claim.grant_count;
	entries = calloc(room, sizeof(*entries));
	message.devices = devices = calloc(room, sizeof(*devices));
	if (!entries || !devices || list(claims, entries, &by_device) < 0)
		return;
	judge(claims->core, entries, &by_device);
	for (size_t i = 0; i < by_device.count; i++) {
		if (!is_first(entries, &by_device, i))
			continue;
		devices[message.n_devices++] = &entries[i].health;
		hash = text_hash(text_hash(hash, entries[i].name.device),
				 entries[i].health.health == HEALTHY ? "+" : "-");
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
