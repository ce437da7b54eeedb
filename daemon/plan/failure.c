/* SPDX-License-Identifier: Apache-2.0 */
#include <net/if_arp.h>

#include "base/error.h"
#include "base/text.h"
#include "model/driver.h"
#include "plan/problem.h"
#include "plan/search.h"
#include "plan/shortage.h"

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static const char *pool_of(const struct item *item)
{
	return item->iface->interface->pool;
}

static struct listing_text list_pools(const struct problem *problem, uint64_t ifaces)
{
	struct listing pools = { 0 };

	FOR_EACH_ITEM(item, problem, ifaces)
		if (item_leads(item, item->same_pool))
			listing_add(&pools, "pool \"%s\"", pool_of(item));
	return listing_text(&pools);
}

static void append(struct error *error, const char *title, const struct listing *listing)
{
	if (error && listing->count)
		error_write(error, 0, "%s; %s %s", error->message, title,
			    listing_text(listing).text);
}

/* "a, b (2)". */
static struct listing count_repeats(struct strv *names)
{
	struct listing listing = { 0 };
	size_t run = 0;

	strv_sort(names);
	for (size_t i = 0; i < names->count; i++) {
		run++;
		if (i + 1 < names->count && text_equal(names->items[i], names->items[i + 1]))
			continue;
		if (run > 1)
			listing_add(&listing, "%s (%zu)", names->items[i], run);
		else
			listing_add(&listing, "%s", names->items[i]);
		run = 0;
	}
	return listing;
}

/* Appends who holds the pool's devices, and which are unavailable. */
static void describe_pool(const struct pool_capacity *pool, struct error *error)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct listing holders, unavailable = { 0 };

	FOR_EACH_GROUP(group, *pool)
		for (size_t i = 0; i < group->member_count; i++) {
			const struct candidate *member = group->members[i];

			if (member->availability == CANDIDATE_TAKEN && member->holder)
				strv_add(&names, member->holder);
			else if (member->availability == CANDIDATE_UNAVAILABLE)
				listing_add(&unavailable, "%s (%.256s)", member->hardware->id,
					    member->reason ? member->reason : "no reason given");
		}
	holders = count_repeats(&names);
	append(error, "held by", &holders);
	append(error, "unavailable:", &unavailable);
}

static void add_full_hcas(const struct pool_capacity *pool, struct error *error)
{
	struct listing full = { 0 };

	FOR_EACH_GROUP(group, *pool)
		if (group->shares && group->taken == group->member_count)
			listing_add(&full, "%s (%zu share%s)", group->pf->name, group->taken,
				    plural(group->taken));
	append(error, "rdmaHcaMax is reached on", &full);
}

static void add_unable_pfs(const struct item *item, struct error *error)
{
	struct listing unable = { 0 };

	FOR_EACH_GROUP(group, item->pool)
		if (item->needs & group->lacks)
			listing_add(&unable, "%s (driver %s lacks %s)", group->pf->name,
				    group->members[0]->pf_driver ?: "",
				    needs_text(item->needs & group->lacks).text);
	append(error, "unsuited:", &unable);
}

int failure_check_drivers(const struct item *item, struct error *error)
{
	const struct device_group *unable = NULL;

	FOR_EACH_GROUP(group, item->pool) {
		if (!item_fits_rail(item, group))
			continue;
		if (!(item->needs & group->lacks))
			return 0;
		unable = unable ?: group;
	}
	if (!unable)
		return 0;
	return error_set(
		error, -EOPNOTSUPP,
		"pool \"%s\" has no device%s%s that can do %s: driver %s lacks it%s", pool_of(item),
		item->rail ? " on " : "", item->rail ? item_rail_text(item).text : "",
		needs_text(item->needs & unable->lacks).text, unable->members[0]->pf_driver ?: "",
		unable->members[0]->hardware->link_type == ARPHRD_INFINIBAND ? " on InfiniBand"
									     : "");
}

static void write_lack_on_rail(const struct shortage *shortage, struct error *error)
{
	const struct item *item = shortage->item;
	size_t total = 0;

	FOR_EACH_GROUP(group, item->pool)
		if (item_fits_rail(item, group))
			total += group->member_count;
	error_write(error, 0, "policy \"%s\" needs %s of pool \"%s\"", item->iface->policy->name,
		    item_rail_text(item).text, pool_of(item));
	if (error && total == 0)
		error_write(error, 0, "%s, which has no devices on this node", error->message);
	else if (error)
		error_write(error, 0, "%s, which is exhausted: %zu needed, %zu of %zu free",
			    error->message, (size_t)shortage->needed, (size_t)shortage->left,
			    total);
}

static void write_lack_of_devices(const struct shortage *shortage, struct error *error)
{
	const struct item *item = shortage->item;
	const size_t needed = (size_t)shortage->needed, left = (size_t)shortage->left;
	size_t total = 0;

	FOR_EACH_GROUP(group, item->pool)
		total += group->member_count;
	if (total == 0)
		error_write(error, 0, "pool \"%s\" has no devices on this node", pool_of(item));
	else if (shortage->kind == SHORT_OF_DEVICES && item->rail)
		write_lack_on_rail(shortage, error);
	else if (shortage->kind == SHORT_OF_DEVICES)
		error_write(error, 0, "pool \"%s\" is exhausted: %zu needed, %zu of %zu free",
			    pool_of(item), needed, left, total);
	else if (shortage->kind == SHORT_OF_PFS_FOR_ALL)
		error_write(
			error, 0,
			"several interfaces each need their devices on different HCAs, %zu in all, but pool \"%s\" can give only %zu that way",
			needed, pool_of(item), left);
	else
		error_write(
			error, 0,
			"policy \"%s\" needs shares of %zu different HCAs, but pool \"%s\" has one left on only %zu",
			item->iface->policy->name, needed, pool_of(item), left);
}

static void write_lack_on_nodes(const struct shortage *shortage, struct error *error)
{
	const struct item *item = shortage->item;
	size_t elsewhere = 0;

	if (item->rail) {
		error_write(
			error, 0,
			"%s of pool \"%s\" has too few free devices on %s, which numa: require asks for",
			item_rail_text(item).text, pool_of(item),
			nodes_text(item->near_nodes).text);
		return;
	}
	FOR_EACH_GROUP(group, item->pool)
		if (!group_is_on(group, item->near_nodes))
			elsewhere += group_left(group, true);
	error_write(
		error, 0,
		"pool \"%s\" has too few %s on %s, which numa: require asks for: %zu needed, %zu there; %zu free on other nodes",
		pool_of(item),
		shortage->kind == SHORT_OF_DEVICES ? "free devices" : "PFs with a free device",
		nodes_text(item->near_nodes).text, (size_t)shortage->needed, (size_t)shortage->left,
		elsewhere);
}

static void list_pf(struct listing *listing, const struct pf_capacity *pf)
{
	if (pf->speed_mbps)
		listing_add(listing, "%s has %u of %u Mbit/s left", pf->name,
			    pf_room_mbps(pf, true), pf->speed_mbps);
	else
		listing_add(listing, "the link speed of %s is unknown", pf->name);
}

/* The PFs that would do, were it not for their bandwidth. */
static void list_pfs(const struct item *item, struct listing *listing)
{
	const struct rules rules = { .soon = true, .any_rate = true };

	FOR_EACH_GROUP(group, item->pool) {
		if (group->pf->listed || !item_room(item, group, &rules))
			continue;
		group->pf->listed = true;
		list_pf(listing, group->pf);
	}
}

static void write_lack_of_bandwidth(const struct problem *problem, uint64_t ifaces,
				    struct error *error)
{
	struct listing rates = { 0 }, pfs = { 0 };
	bool confined = false;

	FOR_EACH_ITEM(item, problem, ifaces) {
		if (!item->rate_mbps)
			continue;
		listing_add(&rates, "%u", item->rate_mbps);
		confined |= item->iface->numa == NUMA_REQUIRE;
		if (item_leads(item, item->identical))
			list_pfs(item, &pfs);
	}
	error_write(
		error, 0,
		"not enough bandwidth in %s to reserve minTxRate %s Mbit/s; of the PFs with a free device%s, %s",
		list_pools(problem, ifaces).text, listing_text(&rates).text,
		confined ? " that numa: require allows" : "", listing_text(&pfs).text);
}

int failure_describe(struct problem *problem, uint64_t ifaces, struct error *error)
{
	const struct rules anywhere = { .soon = true, .any_node = true, .any_rate = true };
	const struct rules on_nodes = {
		.soon = true, .plain = true, .dry_run = true, .any_rate = true
	};
	const struct rules all = { .soon = true };
	struct shortage shortage = { 0 };

	if (shortage_find(problem, ifaces, &anywhere, &shortage)) {
		write_lack_of_devices(&shortage, error);
		add_unable_pfs(shortage.item, error);
		add_full_hcas(&shortage.item->pool, error);
	} else if (shortage_find(problem, ifaces, &on_nodes, &shortage)) {
		write_lack_on_nodes(&shortage, error);
		add_full_hcas(&shortage.item->pool, error);
	} else if (search_place(problem, ifaces, &on_nodes) == SEARCH_IMPOSSIBLE) {
		error_write(
			error, 0,
			"the free devices of %s cannot meet the placement and the NUMA nodes of all %zu interfaces at once",
			list_pools(problem, ifaces).text, set_size(ifaces));
	} else {
		if (shortage_find(problem, ifaces, &all, &shortage))
			ifaces = shortage.item->same_pool;
		write_lack_of_bandwidth(problem, ifaces, error);
	}
	FOR_EACH_ITEM(item, problem, shortage.item ? shortage.item->same_pool : ifaces)
		if (item_leads(item, item->same_pool))
			describe_pool(&item->pool, error);
	return -ENOSPC;
}

int failure_describe_limit(const struct problem *problem, uint64_t ifaces, struct error *error)
{
	return error_set(
		error, -ENOSPC,
		"the search for a way to place %zu interfaces in %s reached its limit, so there may be one; ask for fewer interfaces or fewer different minTxRates",
		set_size(ifaces), list_pools(problem, ifaces).text);
}
