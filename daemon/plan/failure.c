/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/failure.h"

#include "base/error.h"
#include "plan/problem.h"
#include "plan/search.h"
#include "plan/shortage.h"

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static const char *pool_of(const struct need *need)
{
	return need->iface->interface->pool;
}

static struct listing_text list_pools(const struct demand *demand, uint64_t ifaces)
{
	struct listing pools = { 0 };

	for (size_t i = 0; i < demand->count; i++) {
		const struct need *need = &demand->needs[i];

		if ((ifaces & need->self) && need_leads(need, need->pool))
			listing_add(&pools, "pool \"%s\"", pool_of(need));
	}
	return listing_text(&pools);
}

static void describe_pools(const struct demand *demand, uint64_t ifaces, struct error *error)
{
	for (size_t i = 0; i < demand->count; i++) {
		const struct need *need = &demand->needs[i];

		if ((ifaces & need->self) && need_leads(need, need->pool))
			rack_describe(&need->rack, error);
	}
}

static void add_full_hcas(const struct rack *rack, struct error *error)
{
	struct listing full = { 0 };

	for (size_t i = 0; i < rack->count; i++) {
		const struct shelf *shelf = &rack->shelves[i];

		if (shelf->shares && shelf->taken == shelf->member_count)
			listing_add(&full, "%s (%zu share%s)", shelf->port->name, shelf->taken,
				    plural(shelf->taken));
	}
	if (error && full.count)
		error_write(error, 0, "%s; rdmaHcaMax is reached on %s", error->message,
			    listing_text(&full).text);
}

static void write_lack_of_devices(const struct shortage *shortage, struct error *error)
{
	const struct need *need = shortage->need;
	const size_t needed = (size_t)shortage->needed, left = (size_t)shortage->left;
	const bool shares = need->rack.count && need->rack.shelves[0].shares;
	size_t total = 0;

	for (size_t i = 0; i < need->rack.count; i++)
		total += need->rack.shelves[i].member_count;
	if (total == 0)
		error_write(error, 0, "pool \"%s\" has no devices on this node", pool_of(need));
	else if (shortage->kind == SHORT_OF_DEVICES)
		error_write(error, 0, "pool \"%s\" is exhausted: %zu needed, %zu of %zu free",
			    pool_of(need), needed, left, total);
	else if (shortage->kind == SHORT_OF_PFS_FOR_ALL)
		error_write(
			error, 0,
			"several interfaces each need their devices on different %s, %zu in all, but pool \"%s\" can give only %zu that way",
			shares ? "HCAs" : "PFs (placement onePerPf)", needed, pool_of(need), left);
	else if (shares)
		error_write(
			error, 0,
			"policy \"%s\" needs shares of %zu different HCAs, but pool \"%s\" has one left on only %zu",
			need->iface->policy->name, needed, pool_of(need), left);
	else
		error_write(
			error, 0,
			"policy \"%s\" needs %zu devices on different PFs (placement onePerPf), but pool \"%s\" has one left for it on only %zu PF%s",
			need->iface->policy->name, needed, pool_of(need), left, plural(left));
}

static void write_lack_on_nodes(const struct shortage *shortage, struct error *error)
{
	const struct need *need = shortage->need;
	size_t elsewhere = 0;

	for (size_t i = 0; i < need->rack.count; i++)
		if (!shelf_is_on(&need->rack.shelves[i], need->near_nodes))
			elsewhere += shelf_left(&need->rack.shelves[i], true);
	error_write(
		error, 0,
		"pool \"%s\" has too few %s on %s, which numa: require asks for: %zu needed, %zu there; %zu free on other nodes",
		pool_of(need),
		shortage->kind == SHORT_OF_DEVICES ? "free devices" : "PFs with a free device",
		nodes_text(need->near_nodes).text, (size_t)shortage->needed, (size_t)shortage->left,
		elsewhere);
}

static void list_port(struct listing *listing, const struct port *port)
{
	if (port->speed_mbps)
		listing_add(listing, "%s has %u of %u Mbit/s left", port->name,
			    port_room_mbps(port, true), port->speed_mbps);
	else
		listing_add(listing, "the link speed of %s is unknown", port->name);
}

/* The PFs that would do, were it not for their bandwidth. */
static void list_ports(const struct need *need, struct listing *listing)
{
	const struct rules rules = { .soon = true, .any_rate = true };

	for (size_t i = 0; i < need->rack.count; i++) {
		const struct shelf *shelf = &need->rack.shelves[i];

		if (shelf->port->listed || !need_capacity(need, shelf, &rules))
			continue;
		shelf->port->listed = true;
		list_port(listing, shelf->port);
	}
}

static void write_lack_of_bandwidth(const struct demand *demand, uint64_t ifaces,
				    struct error *error)
{
	struct listing rates = { 0 }, ports = { 0 };
	bool confined = false;

	for (size_t i = 0; i < demand->count; i++) {
		const struct need *need = &demand->needs[i];

		if (!(ifaces & need->self) || !need->rate_mbps)
			continue;
		listing_add(&rates, "%u", need->rate_mbps);
		confined |= need->iface->numa == NUMA_REQUIRE;
		if (need_leads(need, need->twins))
			list_ports(need, &ports);
	}
	error_write(
		error, 0,
		"not enough bandwidth in %s to reserve minTxRate %s Mbit/s; of the PFs with a free device%s, %s",
		list_pools(demand, ifaces).text, listing_text(&rates).text,
		confined ? " that numa: require allows" : "", listing_text(&ports).text);
}

int cause_of_refusal(struct demand *demand, uint64_t ifaces, struct error *error)
{
	const struct rules anywhere = { .soon = true, .any_node = true, .any_rate = true };
	const struct rules on_nodes = { .soon = true, .plain = true, .any_rate = true };
	const struct rules all = { .soon = true };
	struct shortage shortage = { 0 };

	if (shortage_find(demand, ifaces, &anywhere, &shortage)) {
		write_lack_of_devices(&shortage, error);
		add_full_hcas(&shortage.need->rack, error);
	} else if (shortage_find(demand, ifaces, &on_nodes, &shortage)) {
		write_lack_on_nodes(&shortage, error);
		add_full_hcas(&shortage.need->rack, error);
	} else if (search_probe(demand, ifaces, &on_nodes) == SEARCH_IMPOSSIBLE) {
		error_write(
			error, 0,
			"the free devices of %s cannot meet the placement and the NUMA nodes of all %zu interfaces at once",
			list_pools(demand, ifaces).text, set_size(ifaces));
	} else {
		if (shortage_find(demand, ifaces, &all, &shortage))
			ifaces = shortage.need->pool;
		write_lack_of_bandwidth(demand, ifaces, error);
	}
	describe_pools(demand, shortage.need ? shortage.need->pool : ifaces, error);
	return -ENOSPC;
}

int cause_of_giving_up(const struct demand *demand, uint64_t ifaces, struct error *error)
{
	return error_set(
		error, -ENOSPC,
		"the search for a way to place %zu interfaces in %s reached its limit, so there may be one; ask for fewer interfaces or fewer different minTxRates",
		set_size(ifaces), list_pools(demand, ifaces).text);
}
