/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/usage.h"

#include <errno.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "config/config.h"

/* What one holder is still owed from one pool. */
struct promise {
	struct balance *balance;
	const struct pool *pool;
	const struct holder *holder;
	uint32_t slots;
	uint32_t zone_slots[ZONE_COUNT];
	uint64_t mbps;
	bool bandwidth_zones[ZONE_COUNT];
	struct backing backings[RESOURCE_KIND_COUNT];
};

bool row_is_open(const struct row *row)
{
	return row->state == ROW_FREE || row->state == ROW_SOON;
}

bool row_is_alive(const struct row *row)
{
	return row->state != ROW_CLOSED && !row->doomed;
}

uint64_t port_headroom_mbps(const struct port *port)
{
	return port->speed_mbps - MIN(port->used_mbps, port->speed_mbps);
}

int balance_add(struct balance *balance, const struct row *row, const char *port_id,
		uint32_t speed_mbps)
{
	size_t index = balance->port_count;
	struct row *added;
	struct port *port;

	/* Backwards, since the devices of one port mostly come together. */
	while (index > 0 && !text_equal(balance->ports[index - 1].id, port_id))
		index--;
	port = index ? &balance->ports[index - 1] : ARRAY_ADD(balance->ports, balance->port_count);
	if (!port)
		return -ENOMEM;
	port->id = port_id;
	added = ARRAY_ADD(balance->rows, balance->row_count);
	if (!added)
		return -ENOMEM;
	*added = *row;
	added->port = (size_t)(port - balance->ports);
	port->speed_mbps = MAX(port->speed_mbps, speed_mbps);
	port->used_mbps += row->booked_mbps;
	port->open += row_is_open(row);
	return 0;
}

static bool port_is_alive(const struct promise *promise, size_t port)
{
	for (size_t i = 0; i < promise->balance->row_count; i++) {
		const struct row *row = &promise->balance->rows[i];

		if (row->port == port && row->pool == promise->pool && row_is_alive(row))
			return true;
	}
	return false;
}

static bool is_own(const struct promise *promise, const struct row *row)
{
	return row->pool == promise->pool && row->holder == promise->holder;
}

static void subtract_what_it_has(struct promise *promise)
{
	for (size_t i = 0; i < promise->balance->row_count; i++) {
		const struct row *row = &promise->balance->rows[i];

		if (!is_own(promise, row))
			continue;
		promise->slots -= promise->slots > 0;
		promise->zone_slots[row->zone] -= promise->zone_slots[row->zone] > 0;
		promise->mbps -= MIN(promise->mbps, row->booked_mbps);
		promise->backings[RESOURCE_SLOTS].zones[row->zone] += !row->doomed;
		if (row->booked_mbps && port_is_alive(promise, row->port))
			promise->backings[RESOURCE_BANDWIDTH].zones[row->zone] += row->booked_mbps;
	}
}

static void promise_bandwidth(struct promise *promise, struct row *row, uint64_t mbps)
{
	struct port *port = &promise->balance->ports[row->port];

	mbps = MIN(mbps, port_headroom_mbps(port));
	row->promised_mbps += (uint32_t)mbps;
	port->used_mbps += mbps;
	promise->mbps -= mbps;
	promise->backings[RESOURCE_BANDWIDTH].zones[row->zone] += mbps;
}

/* The holder's policies are not known before its sandbox is, so it gets what suits most: room for
 * its rate, its own zone, and another PF than the last. Higher is better. */
static uint64_t rank(const struct promise *promise, const struct row *row, uint64_t mbps,
		     size_t last_port)
{
	const struct port *port = &promise->balance->ports[row->port];
	uint64_t result = port_headroom_mbps(port) >= mbps;

	result = result << 1 | (promise->zone_slots[row->zone] > 0);
	result = result << 1 | (row->port != last_port);
	result = result << 1 | (row->state == ROW_FREE);
	return result << 32 | port->open;
}

static void promise_devices(struct promise *promise)
{
	struct balance *balance = promise->balance;
	size_t last_port = SIZE_MAX;

	for (; promise->slots > 0; promise->slots--) {
		const uint64_t mbps = howmany(promise->mbps, promise->slots);
		struct row *best = NULL;

		for (size_t i = 0; i < balance->row_count; i++) {
			struct row *row = &balance->rows[i];

			if (row->pool == promise->pool && row_is_open(row) &&
			    (!best || rank(promise, row, mbps, last_port) >
					      rank(promise, best, mbps, last_port)))
				best = row;
		}
		if (!best)
			return;
		best->state = ROW_PROMISED;
		best->holder = promise->holder;
		last_port = best->port;
		balance->ports[best->port].open--;
		promise->zone_slots[best->zone] -= promise->zone_slots[best->zone] > 0;
		promise->backings[RESOURCE_SLOTS].zones[best->zone]++;
		promise_bandwidth(promise, best, mbps);
	}
}

/* What its devices do not use: beside them, or else in its zones, or else anywhere. */
static void promise_remaining_bandwidth(struct promise *promise)
{
	for (int reach = 0; reach < 3; reach++)
		for (size_t i = 0; promise->mbps > 0 && i < promise->balance->row_count; i++) {
			struct row *row = &promise->balance->rows[i];

			if (row->pool == promise->pool && row_is_alive(row) &&
			    (is_own(promise, row) || reach == 2 ||
			     (reach == 1 && promise->bandwidth_zones[row->zone])))
				promise_bandwidth(promise, row, promise->mbps);
		}
}

void balance_promise(struct balance *balance, const struct pool *pool, const struct holder *except,
		     struct backing *backings)
{
	const struct resource_name slots_name = resource_name(pool, RESOURCE_SLOTS);
	const struct resource_name bandwidth_name = resource_name(pool, RESOURCE_BANDWIDTH);

	for (size_t i = 0; i < balance->books->count; i++) {
		const struct holder *holder = &balance->books->holders[i];
		const struct holding *slots = holder_holding(holder, slots_name.text);
		const struct holding *bandwidth = holder_holding(holder, bandwidth_name.text);
		struct promise promise = {
			.balance = balance,
			.pool = pool,
			.holder = holder,
			.slots = (uint32_t)slots->count,
			.mbps = (uint64_t)bandwidth->count * pool->bandwidth_unit_mbps,
		};

		if (holder == except || holder->gone_usec || !(slots->count || bandwidth->count))
			continue;
		for (size_t j = 0; j < slots->count; j++)
			promise.zone_slots[slots->units[j].zone]++;
		for (size_t j = 0; j < bandwidth->count; j++)
			promise.bandwidth_zones[bandwidth->units[j].zone] = true;
		subtract_what_it_has(&promise);
		promise_devices(&promise);
		promise_remaining_bandwidth(&promise);
		if (backings)
			memcpy(&backings[i * RESOURCE_KIND_COUNT], promise.backings,
			       sizeof(promise.backings));
	}
}

void balance_clear(struct balance *balance)
{
	pointer_free(&balance->rows);
	pointer_free(&balance->ports);
	balance->row_count = balance->port_count = 0;
}
