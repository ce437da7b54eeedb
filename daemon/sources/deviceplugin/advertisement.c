/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/advertisement.h"

#include <errno.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "config/config.h"
#include "sources/deviceplugin/usage.h"

/* One resource by zone, in slots or Mbit/s at first, and then in units. */
struct tally {
	uint64_t capacity[ZONE_COUNT];
	uint64_t spare[ZONE_COUNT]; /* for pods that are yet to come */
	uint64_t backed[ZONE_COUNT]; /* held, with something behind them */
};

static bool reserves_bandwidth(const struct config *config, const struct pool *pool)
{
	for (size_t i = 0; i < config->policy_count; i++)
		for (size_t j = 0; j < config->policies[i].interface_count; j++) {
			const struct interface *interface = &config->policies[i].interfaces[j];

			if (text_equal(interface->pool, pool->name) &&
			    (interface->settings.vf.value[VF_MIN_TX_RATE] ||
			     interface->request.allow_min_tx_rate))
				return true;
		}
	return false;
}

static void tally_slots(const struct balance *balance, const struct pool *pool, struct tally *tally)
{
	for (size_t i = 0; i < balance->row_count; i++) {
		const struct row *row = &balance->rows[i];

		tally->capacity[row->zone] += row->pool == pool;
		tally->spare[row->zone] += row->pool == pool && row_is_open(row);
	}
}

/* One pool on one port. */
struct stake {
	bool reserves;
	uint64_t devices;
	uint64_t used_mbps;
	uint32_t zone;
	bool alive;
};

/* The scheduler counts each pool's bandwidth apart, so a port's speed is divided among its pools by
 * their devices on it. Those in which no policy reserves any get none, if others do. */
static void tally_port(const struct balance *balance, size_t port, struct stake *stakes,
		       struct tally *tallies)
{
	const size_t pool_count = balance->config->pool_count;
	uint64_t headroom_mbps = port_headroom_mbps(&balance->ports[port]);
	uint64_t all = 0, reserving = 0;

	for (size_t i = 0; i < pool_count; i++)
		stakes[i] = (struct stake){ .reserves = stakes[i].reserves };
	for (size_t i = 0; i < balance->row_count; i++) {
		const struct row *row = &balance->rows[i];
		struct stake *stake;

		if (row->port != port || !row->pool)
			continue;
		stake = &stakes[row->pool - balance->config->pools];
		stake->devices++;
		stake->zone = row->zone;
		stake->alive |= row_is_alive(row);
		stake->used_mbps += row->booked_mbps + row->promised_mbps;
		all++;
		reserving += stake->reserves;
	}
	for (size_t i = 0; all && i < pool_count; i++) {
		const struct stake *stake = &stakes[i];
		struct tally *tally = &tallies[i * RESOURCE_KIND_COUNT + RESOURCE_BANDWIDTH];
		const uint64_t share_mbps = balance->ports[port].speed_mbps * stake->devices /
					    (reserving ? reserving : all);
		const uint64_t spare_mbps =
			MIN(share_mbps - MIN(share_mbps, stake->used_mbps), headroom_mbps);

		if (reserving && !stake->reserves)
			continue;
		tally->capacity[stake->zone] += share_mbps;
		if (stake->alive) {
			tally->spare[stake->zone] += spare_mbps;
			headroom_mbps -= spare_mbps;
		}
	}
}

/* A pod's devices need not be in the zones of its units. */
static void tally_holding(const struct holding *holding, const struct backing *backing,
			  uint64_t unit_size, struct tally *tally)
{
	uint64_t held[ZONE_COUNT] = { 0 }, left = 0;

	for (size_t i = 0; i < holding->count; i++)
		held[holding->units[i].zone]++;
	for (size_t zone = 0; zone < ZONE_COUNT; zone++)
		left += backing->zones[zone];
	left /= unit_size;
	for (int anywhere = 0; anywhere < 2; anywhere++)
		for (size_t zone = 0; zone < ZONE_COUNT; zone++) {
			const uint64_t there = anywhere ? left : backing->zones[zone] / unit_size;
			const uint64_t count = MIN(held[zone], there);

			tally->backed[zone] += count;
			held[zone] -= count;
			left -= count;
		}
}

static uint64_t sum(const uint64_t zones[ZONE_COUNT])
{
	uint64_t total = 0;

	for (size_t zone = 0; zone < ZONE_COUNT; zone++)
		total += zones[zone];
	return total;
}

/* Takes from the fullest zones until the sum is within the limit. */
static void trim(uint64_t zones[ZONE_COUNT], uint64_t limit)
{
	for (size_t zone = 0; zone < ZONE_COUNT; zone++)
		zones[zone] = MIN(zones[zone], limit);
	for (uint64_t total = sum(zones); total > limit; total--) {
		size_t fullest = 0;

		for (size_t zone = 1; zone < ZONE_COUNT; zone++)
			if (zones[zone] > zones[fullest])
				fullest = zone;
		zones[fullest]--;
	}
}

/* An offer while it is being listed. */
struct listing {
	struct offer *offer;
	uint64_t healthy_left[ZONE_COUNT];
	uint64_t listed[ZONE_COUNT];
	size_t sorted; /* how many of the offer's units are */
	bool failed;
};

static void sort(struct listing *listing)
{
	struct offer *offer = listing->offer;

	if (offer->count)
		qsort(offer->units, offer->count, sizeof(*offer->units), unit_compare);
	listing->sorted = offer->count;
}

/* Adds it, healthy while its zone has some health left, unless it is among the sorted ones. */
static void list_unit(struct listing *listing, struct unit unit, bool held)
{
	struct offer *offer = listing->offer;
	struct offered *added;

	if (listing->sorted &&
	    bsearch(&unit, offer->units, listing->sorted, sizeof(*offer->units), unit_compare))
		return;
	added = ARRAY_ADD(offer->units, offer->count);
	if (!added) {
		listing->failed = true;
		return;
	}
	*added = (struct offered){ unit, listing->healthy_left[unit.zone] > 0, held };
	listing->healthy_left[unit.zone] -= added->healthy;
	listing->listed[unit.zone]++;
}

/* By id, whatever the order of the pods, and each unit once. */
static void list_holdings(struct listing *listing, const struct books *books, bool gone)
{
	CLEANUP(pointer_free) struct unit *units = NULL;
	size_t count = 0;

	for (size_t i = 0; i < books->count; i++) {
		const struct holder *holder = &books->holders[i];
		const struct holding *holding =
			holder_holding(holder, listing->offer->resource.text);

		if ((holder->gone_usec != 0) != gone)
			continue;
		for (size_t j = 0; j < holding->count; j++) {
			if (!ARRAY_ADD(units, count)) {
				listing->failed = true;
				return;
			}
			units[count - 1] = holding->units[j];
		}
	}
	if (count)
		qsort(units, count, sizeof(*units), unit_compare);
	for (size_t i = 0; i < count; i++)
		if ((i == 0 || unit_compare(&units[i - 1], &units[i])) &&
		    (!gone || listing->healthy_left[units[i].zone] > 0))
			list_unit(listing, units[i], !gone);
	sort(listing);
}

/* Health goes to the held units first, and then to those of pods that have just gone, so that
 * the ids stay as they are. */
static int list_units(const struct books *books, const struct tally *tally, struct offer *offer)
{
	const uint64_t capacity = sum(tally->capacity);
	struct listing listing = { .offer = offer };

	for (size_t zone = 0; zone < ZONE_COUNT; zone++)
		listing.healthy_left[zone] = tally->backed[zone] + tally->spare[zone];
	list_holdings(&listing, books, false);
	list_holdings(&listing, books, true);
	for (uint32_t zone = 0; zone < ZONE_COUNT; zone++)
		for (uint32_t i = 0; !listing.failed && listing.healthy_left[zone] > 0; i++)
			list_unit(&listing, (struct unit){ zone, i }, false);
	sort(&listing);
	for (uint32_t zone = 0; zone < ZONE_COUNT; zone++)
		for (uint32_t i = 0; !listing.failed && offer->count < capacity &&
				     listing.listed[zone] < tally->capacity[zone];
		     i++)
			list_unit(&listing, (struct unit){ zone, i }, false);
	sort(&listing);
	return listing.failed ? -ENOMEM : 0;
}

static uint64_t unit_size(const struct pool *pool, enum resource_kind kind)
{
	return kind == RESOURCE_BANDWIDTH ? pool->bandwidth_unit_mbps : 1;
}

static int tally_holders(struct balance *balance, const struct pool *pool, struct tally *tallies)
{
	const struct books *books = balance->books;
	CLEANUP(pointer_free)
	struct backing *backings =
		calloc(books->count + 1, RESOURCE_KIND_COUNT * sizeof(*backings));

	if (!backings)
		return -ENOMEM;
	balance_promise(balance, pool, NULL, backings);
	for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
		const struct resource_name name = resource_name(pool, kind);

		for (size_t i = 0; i < books->count; i++)
			tally_holding(holder_holding(&books->holders[i], name.text),
				      &backings[i * RESOURCE_KIND_COUNT + kind],
				      unit_size(pool, kind), &tallies[kind]);
	}
	tally_slots(balance, pool, &tallies[RESOURCE_SLOTS]);
	return 0;
}

static int add_offer(struct offers *offers, const struct books *books, const struct pool *pool,
		     enum resource_kind kind, struct tally *tally)
{
	struct offer *offer = ARRAY_ADD(offers->items, offers->count);

	if (!offer)
		return -ENOMEM;
	offer->resource = resource_name(pool, kind);
	for (size_t zone = 0; zone < ZONE_COUNT; zone++) {
		tally->capacity[zone] /= unit_size(pool, kind);
		tally->spare[zone] /= unit_size(pool, kind);
	}
	offer->cut = sum(tally->capacity) > OFFER_UNITS_MAX;
	trim(tally->capacity, OFFER_UNITS_MAX);
	trim(tally->spare, sum(tally->capacity) - MIN(sum(tally->capacity), sum(tally->backed)));
	return list_units(books, tally, offer);
}

int offers_make(struct balance *balance, struct offers *ret)
{
	const struct config *config = balance->config;
	const size_t count = config->pool_count;
	CLEANUP(pointer_free)
	struct tally *tallies = calloc(count + 1, RESOURCE_KIND_COUNT * sizeof(*tallies));
	CLEANUP(pointer_free) struct stake *stakes = calloc(count + 1, sizeof(*stakes));
	CLEANUP(offers_clear) struct offers offers = { 0 };
	int r = tallies && stakes ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < count; i++) {
		stakes[i].reserves = reserves_bandwidth(config, &config->pools[i]);
		r = tally_holders(balance, &config->pools[i], &tallies[i * RESOURCE_KIND_COUNT]);
	}
	for (size_t port = 0; r == 0 && port < balance->port_count; port++)
		if (balance->ports[port].speed_mbps)
			tally_port(balance, port, stakes, tallies);
	for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++)
		for (size_t i = 0; r == 0 && i < count; i++)
			if (kind == RESOURCE_SLOTS || config->pools[i].mode == POOL_SRIOV)
				r = add_offer(&offers, balance->books, &config->pools[i], kind,
					      &tallies[i * RESOURCE_KIND_COUNT + kind]);
	if (r < 0)
		return r;
	*ret = offers;
	offers = (struct offers){ 0 };
	return 0;
}

void offers_clear(struct offers *offers)
{
	for (size_t i = 0; i < offers->count; i++)
		free(offers->items[i].units);
	free(offers->items);
	*offers = (struct offers){ 0 };
}

const struct offer *offers_find(const struct offers *offers, const char *resource)
{
	for (size_t i = 0; i < offers->count; i++)
		if (text_equal(offers->items[i].resource.text, resource))
			return &offers->items[i];
	return NULL;
}

bool offer_covers(const struct offer *offer, const struct unit *units, size_t count)
{
	size_t usable = 0;

	for (size_t i = 0; i < offer->count; i++)
		usable += offer->units[i].healthy && !offer->units[i].held;
	for (size_t i = 0; offer->count && i < count; i++) {
		const struct offered *found = bsearch(&units[i], offer->units, offer->count,
						      sizeof(*offer->units), unit_compare);

		usable += found && found->held && found->healthy;
	}
	return usable >= count;
}
