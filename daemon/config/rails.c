/* SPDX-License-Identifier: Apache-2.0 */
/* An entry with `rails` stands for one interface on each rail, so the rest of the daemon sees
 * ordinary interfaces. */
#include "config/sections.h"

#include "base/array.h"
#include "base/text.h"
#include "config/lookup.h"
#include "vfplug.h"

static const char *const common_keys[] = { "pool", "count", "placement", "podRequest", "rails" };
static const char *const own_keys[] = { "name", "mac", "guid", "addresses" };

static int check_entry(const struct value *entry, size_t rail_count)
{
	const struct node *count = node_get(entry->node, "count");
	uint64_t number;

	if (rail_count == 0 || rail_count > VFPLUG_INTERFACES_MAX)
		return value_refuse_key(
			entry, "rails",
			"rails has %zu entries; expected 1 to %u, such as [{vlan: 101}, {vlan: 102}]",
			rail_count, VFPLUG_INTERFACES_MAX);
	if (count &&
	    (text_to_u64(node_text(count), 10, UINT32_MAX, &number) < 0 || number != rail_count))
		return value_refuse_key(
			entry, "count",
			"count is not the number of rails; expected %zu, or no count", rail_count);
	if (node_find(node_get(entry->node, "podRequest"), "maxCount"))
		return value_refuse_key(
			entry, "podRequest",
			"a pod can ask for as many interfaces as there are rails; remove maxCount");
	for (size_t i = 0; rail_count > 1 && i < ARRAY_SIZE(own_keys); i++)
		if (node_find(entry->node, own_keys[i]))
			return value_refuse_key(
				entry, own_keys[i],
				"the rails cannot share %s; write it in each of them", own_keys[i]);
	return 0;
}

static int check_rail(const struct value *rail)
{
	if (rail->node->kind != NODE_MAP)
		return value_refuse(rail,
				    "a rail cannot be %s; expected a map, such as {vlan: 101}",
				    node_describe(rail->node).text);
	for (size_t i = 0; i < ARRAY_SIZE(common_keys); i++)
		if (node_find(rail->node, common_keys[i]))
			return value_refuse_key(
				rail, common_keys[i],
				"%s is the same for all rails; write it beside rails",
				common_keys[i]);
	return 0;
}

/* The rail's keys, and then those of the entry that it does not replace. The draft owns it. */
static const struct node *merge(struct draft *draft, const struct node *entry,
				const struct node *rail)
{
	struct node *map = calloc(1, sizeof(*map) + (rail->pair_count + entry->pair_count) *
							    sizeof(*map->pairs));

	if (!map || ARRAY_APPEND(draft->rails, draft->rail_count, map) < 0) {
		free(map);
		return NULL;
	}
	*map = (struct node){ .kind = NODE_MAP,
			      .place = rail->place,
			      .pairs = (struct node_pair *)(map + 1) };
	for (size_t i = 0; i < rail->pair_count; i++)
		map->pairs[map->pair_count++] = rail->pairs[i];
	for (size_t i = 0; i < entry->pair_count; i++) {
		const char *key = entry->pairs[i].key->text;

		if (!node_find(rail, key) && !node_words_match(key, "count"))
			map->pairs[map->pair_count++] = entry->pairs[i];
	}
	return map;
}

static int settle(const struct value *map, const struct node *rail, uint32_t index, size_t count,
		  struct interface *interface)
{
	char network[POOL_NAME_MAX + 32];

	if (node_find(map->node, "placement") && interface->placement != PLACEMENT_ONE_PER_PF)
		return value_refuse_key(
			map, "placement",
			"rails are placed one on each PF; expected onePerPf, or no placement");
	interface->placement = PLACEMENT_ONE_PER_PF;
	interface->own_rail = index + 1;
	interface->request.max_count = (uint32_t)count;
	if (!node_find(rail, "ipam") || node_find(map->node, "network"))
		return 0;
	TEXT_FORMAT(network, "%s-rail%u", interface->pool, interface->own_rail);
	return text_replace(&interface->settings.network, network) < 0 ? error_no_memory(map->error)
								       : 0;
}

/* What is written beside `rails` is read once for each. */
static void drop_repeats(struct strv *warnings, size_t first, size_t end)
{
	for (size_t i = warnings->count; i-- > end;)
		for (size_t j = first; j < end; j++)
			if (text_equal(warnings->items[i], warnings->items[j])) {
				free(warnings->items[i]);
				ARRAY_REMOVE(warnings->items, warnings->count, i);
				break;
			}
}

int config_add_rails(const struct value *entry, struct policy *policy,
		     int (*add)(const struct value *, struct policy *))
{
	const struct node *rails = node_get(entry->node, "rails");
	struct strv *warnings = &entry->draft->config->warnings;
	const size_t count = node_length(rails), first_warning = warnings->count;
	int r = check_entry(entry, count);

	for (uint32_t i = 0; r == 0 && i < count; i++) {
		const struct value rail = value_with(entry, node_at(rails, i));
		const size_t earlier_warnings = warnings->count;
		struct value map;

		r = check_rail(&rail);
		if (r < 0)
			return r;
		map = value_with(entry, merge(entry->draft, entry->node, rail.node));
		r = map.node ? add(&map, policy) : error_no_memory(entry->error);
		if (r == 0)
			r = settle(&map, rail.node, i, count,
				   &policy->interfaces[policy->interface_count - 1]);
		drop_repeats(warnings, first_warning, earlier_warnings);
	}
	return r;
}

static int list_rail(struct pool *pool, const char *name)
{
	/* One past those that a workload can reach shows that there are more. */
	if (pool->rails.count > VFPLUG_INTERFACES_MAX || strv_contains(&pool->rails, name))
		return 0;
	return strv_add(&pool->rails, name);
}

static bool has_glob(const struct strv *names)
{
	for (size_t i = 0; i < names->count; i++)
		if (strpbrk(names->items[i], "*?[\\"))
			return true;
	return false;
}

/* In an sriov pool, pciAddresses and ifNames are those of VFs. */
static int list_rails(struct pool *pool)
{
	const struct selectors *all = &pool->selectors;
	const struct pf_selectors *pfs = all->pf_names.count ? &all->pf_names : &all->root_devices;
	const struct strv *links = all->pci_addresses.count   ? &all->pci_addresses
				   : all->mac_addresses.count ? &all->mac_addresses
							      : &all->if_names;
	int r = 0;

	pool->has_rails = true;
	pool->rails_are_pfs = pfs->count > 0;
	for (size_t i = 0; r == 0 && i < pfs->count; i++)
		r = list_rail(pool, pfs->items[i].pf);
	if (pfs->count || pool->mode == POOL_SRIOV || has_glob(links))
		return r;
	for (size_t i = 0; r == 0 && i < links->count; i++)
		r = list_rail(pool, links->items[i]);
	return r;
}

/* How the policies use one pool. */
struct use {
	uint32_t reach; /* the last rail that any may get */
	bool any_pf; /* one has another placement */
	const struct node *map; /* of the first that reaches that far */
};

static int warn_of_use(const struct draft *draft, const struct pool *pool, const struct use *use)
{
	if (pool->rails.count == 0)
		return draft_warn(
			draft, use->map,
			"pool %s does not list its rails, so they go by PCI address, and shift on a node that lacks a card; list them in %s",
			QUOTED(pool->name),
			pool->mode == POOL_SRIOV ? "pfNames or rootDevices"
						 : "pciAddresses, or in ifNames without globs");
	if (use->reach > pool->rails.count)
		return draft_warn(
			draft, use->map,
			"pool %s has no rail %u, as its selectors list %zu; a workload that needs it is refused",
			QUOTED(pool->name), use->reach, pool->rails.count);
	if (use->reach < pool->rails.count && !use->any_pf)
		return draft_warn(
			draft, use->map,
			"onePerPf takes the rails of pool %s in order, so no policy uses %s; raise count, or use placement: spread if any PF will do",
			QUOTED(pool->name), pool->rails.items[use->reach]);
	return 0;
}

int draft_settle_rails(const struct draft *draft)
{
	struct config *config = draft->config;
	CLEANUP(pointer_free) struct use *uses = calloc(config->pool_count + 1, sizeof(*uses));
	CLEANUP(lookup_clear) struct lookup by_name = { 0 };
	const struct node *const *map = draft->interfaces;
	int r = uses ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < config->pool_count; i++)
		r = lookup_set(&by_name, config->pools[i].name, &uses[i]);
	for (size_t i = 0; r == 0 && i < draft->policy_count; i++)
		for (size_t j = 0; j < config->policies[i].interface_count; j++, map++) {
			const struct interface *interface = &config->policies[i].interfaces[j];
			struct use *use = (struct use *)lookup_get(&by_name, interface->pool);
			const uint32_t reach =
				interface_rail(interface, interface->request.max_count - 1);

			use->any_pf |= reach == 0;
			if (reach > use->reach)
				*use = (struct use){ reach, use->any_pf, *map };
		}
	for (size_t i = 0; r == 0 && i < config->pool_count; i++)
		if (uses[i].reach)
			r = list_rails(&config->pools[i])
				    ?: warn_of_use(draft, &config->pools[i], &uses[i]);
	return r < 0 ? error_no_memory(draft->error) : 0;
}
