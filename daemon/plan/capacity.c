/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/capacity.h"

#include "base/error.h"
#include "base/text.h"
#include "plan/format.h"
#include "plan/plan.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static const char *pf_of(const struct candidate *candidate)
{
	const struct hardware *hardware = candidate->hardware;

	if (candidate->share_of)
		return candidate->share_of;
	return hardware->is_vf ? hardware->pf_pci : hardware->id;
}

static const char *pf_name_of(const struct candidate *candidate)
{
	const struct hardware *hardware = candidate->hardware;

	if (!candidate->share_of && hardware->is_vf && hardware->pf_name[0])
		return hardware->pf_name;
	return pf_of(candidate);
}

/* No pool has an empty name. */
static const char *pool_of(const struct candidate *candidate)
{
	return candidate->pool ? candidate->pool : "";
}

/* Zero for two of one shelf. */
static int compare_kinds(const struct candidate *a, const struct candidate *b)
{
	int order = strcmp(pf_of(a), pf_of(b));

	if (!order)
		order = strcmp(pool_of(a), pool_of(b));
	if (!order)
		order = COMPARE(a->hardware->numa_node, b->hardware->numa_node);
	return order ? order : COMPARE(a->nearness, b->nearness);
}

static int compare_members(const void *left, const void *right)
{
	const struct candidate *a = *(const struct candidate *const *)left;
	const struct candidate *b = *(const struct candidate *const *)right;
	int order = compare_kinds(a, b);

	if (!order)
		order = COMPARE(a->availability, b->availability);
	return order ? order : COMPARE(a, b);
}

static int compare_shelves(const void *left, const void *right)
{
	const struct shelf *a = left, *b = right;
	const int order = strcmp(a->pool, b->pool);

	return order ? order : COMPARE(a->members, b->members);
}

static void count_member(struct shelf *shelf, const struct candidate *member)
{
	struct port *port = shelf->port;

	shelf->member_count++;
	shelf->shares |= member->share_of != NULL;
	shelf->free += member->availability == CANDIDATE_FREE;
	shelf->soon += member->availability == CANDIDATE_SOON;
	shelf->taken += member->availability == CANDIDATE_TAKEN;
	port->booked_mbps += member->booked_mbps;
	if (member->availability == CANDIDATE_SOON)
		port->soon_mbps += member->booked_mbps;
	if (member->pf_speed_mbps &&
	    (!port->speed_mbps || member->pf_speed_mbps < port->speed_mbps))
		port->speed_mbps = member->pf_speed_mbps;
}

static void shelve(struct stock *stock, size_t count)
{
	struct shelf *shelf = NULL;
	struct port *port = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct candidate *member = stock->members[i];

		if (!port || !text_equal(pf_of(stock->members[i - 1]), pf_of(member))) {
			port = port ? port + 1 : stock->ports;
			*port = (struct port){ .name = pf_name_of(member) };
		}
		if (!shelf || compare_kinds(shelf->members[0], member) != 0) {
			shelf = &stock->shelves[stock->shelf_count++];
			*shelf = (struct shelf){ .pool = pool_of(member),
						 .port = port,
						 .numa_node = member->hardware->numa_node,
						 .nearness = member->nearness,
						 .members = &stock->members[i] };
			port->shelf_count++;
		}
		count_member(shelf, member);
	}
}

int stock_gather(const struct candidate *candidates, size_t count, struct stock *ret)
{
	struct stock stock = { 0 };

	stock.members = reallocarray(NULL, count + 1, sizeof(*stock.members));
	stock.ports = reallocarray(NULL, count + 1, sizeof(*stock.ports));
	stock.shelves = reallocarray(NULL, count + 1, sizeof(*stock.shelves));
	if (!stock.members || !stock.ports || !stock.shelves) {
		stock_clear(&stock);
		return -ENOMEM;
	}
	for (size_t i = 0; i < count; i++)
		stock.members[i] = &candidates[i];
	qsort(stock.members, count, sizeof(*stock.members), compare_members);
	shelve(&stock, count);
	qsort(stock.shelves, stock.shelf_count, sizeof(*stock.shelves), compare_shelves);
	*ret = stock;
	return 0;
}

struct rack stock_rack(const struct stock *stock, const char *pool)
{
	size_t first = 0, end;

	while (first < stock->shelf_count && !text_equal(stock->shelves[first].pool, pool))
		first++;
	end = first;
	while (end < stock->shelf_count && text_equal(stock->shelves[end].pool, pool))
		end++;
	return (struct rack){ &stock->shelves[first], end - first };
}

void stock_refill(struct stock *stock)
{
	for (size_t i = 0; i < stock->shelf_count; i++) {
		struct shelf *shelf = &stock->shelves[i];

		shelf->planned = 0;
		shelf->port->planned_mbps = 0;
		shelf->port->ifaces = 0;
	}
}

void stock_clear(struct stock *stock)
{
	free(stock->members);
	free(stock->ports);
	free(stock->shelves);
	*stock = (struct stock){ 0 };
}

size_t shelf_left(const struct shelf *shelf, bool soon)
{
	const size_t usable = shelf->free + (soon ? shelf->soon : 0);

	return usable > shelf->planned ? usable - shelf->planned : 0;
}

uint32_t port_room_mbps(const struct port *port, bool soon)
{
	const uint64_t used = port->booked_mbps - (soon ? port->soon_mbps : 0) + port->planned_mbps;

	/* A link that came back slower can be overbooked. */
	return used < port->speed_mbps ? port->speed_mbps - (uint32_t)used : 0;
}

static struct listing list_holders(const struct rack *rack)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct listing listing = { 0 };
	size_t run = 0;

	for (size_t i = 0; i < rack->count; i++)
		for (size_t j = 0; j < rack->shelves[i].member_count; j++) {
			const struct candidate *member = rack->shelves[i].members[j];

			if (member->availability == CANDIDATE_TAKEN && member->holder &&
			    strv_add(&names, member->holder) < 0)
				return listing;
		}
	strv_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		run++;
		if (i + 1 < names.count && text_equal(names.items[i], names.items[i + 1]))
			continue;
		if (run > 1)
			listing_add(&listing, "%s (%zu)", names.items[i], run);
		else
			listing_add(&listing, "%s", names.items[i]);
		run = 0;
	}
	return listing;
}

static struct listing list_unavailable(const struct rack *rack)
{
	struct listing listing = { 0 };

	for (size_t i = 0; i < rack->count; i++)
		for (size_t j = 0; j < rack->shelves[i].member_count; j++) {
			const struct candidate *member = rack->shelves[i].members[j];

			if (member->availability == CANDIDATE_UNAVAILABLE)
				listing_add(&listing, "%s (%.256s)", member->hardware->id,
					    member->reason ? member->reason : "no reason given");
		}
	return listing;
}

void rack_describe(const struct rack *rack, struct error *error)
{
	const struct listing holders = list_holders(rack);
	const struct listing unavailable = list_unavailable(rack);

	if (error && holders.count)
		error_write(error, 0, "%s; held by %s", error->message,
			    listing_text(&holders).text);
	if (error && unavailable.count)
		error_write(error, 0, "%s; unavailable: %s", error->message,
			    listing_text(&unavailable).text);
}
