/* SPDX-License-Identifier: Apache-2.0 */
#include "config/draft.h"

#include "base/buffer.h"
#include "base/text.h"
#include "config/bond_pool.h"
#include "config/lookup.h"
#include "config/suggestion.h"

#define POOLS_LISTED_MAX 10U

int draft_warn(const struct draft *draft, const struct node *node, const char *format, ...)
{
	struct error text, warning;

	TEXT_FORMAT_ARGUMENTS(text.message, format);
	place_write(node->place, &warning, "%s", text.message);
	return strv_add(&draft->config->warnings, warning.message) < 0
		       ? error_no_memory(draft->error)
		       : 0;
}

/* `policies` is NULL for the maps of pools. */
static int check_names(const struct node *const *maps, size_t count, const struct policy *policies,
		       struct error *error)
{
	CLEANUP(lookup_clear) struct lookup names = { 0 };
	const char *what = policies ? "policy" : "pool";

	for (size_t i = 0; i < count; i++) {
		const struct node *name = node_get(maps[i], "name");
		const struct node *earlier = lookup_get(&names, name->text);

		if (policies && policies[i].undecided)
			continue;
		if (earlier)
			return place_refuse(name->place, error,
					    "the %s %s is already defined at " PLACE_FORMAT
					    "; each needs a name of its own",
					    what, QUOTED(name->text),
					    PLACE_ARGUMENTS(earlier->place));
		if (lookup_set(&names, name->text, name) < 0)
			return error_no_memory(error);
	}
	return 0;
}

static int32_t num_vfs(const struct draft *draft, const struct draft_pf *pf)
{
	return draft->config->pools[pf->pool].num_vfs;
}

static struct place num_vfs_place(const struct draft *draft, const struct draft_pf *pf)
{
	return node_get(draft->pools[pf->pool], "numVfs")->place;
}

static int check_pf(const struct draft *draft, const struct draft_pf *pf,
		    const struct draft_pf *creator)
{
	const int32_t count = num_vfs(draft, creator);
	const struct place place = num_vfs_place(draft, creator);

	if (num_vfs(draft, pf) >= 0 && num_vfs(draft, pf) != count)
		return place_refuse(num_vfs_place(draft, pf), draft->error,
				    "numVfs for %s is %d here and %d at " PLACE_FORMAT
				    "; a PF has one number of VFs",
				    pf->selector.pf, num_vfs(draft, pf), count,
				    PLACE_ARGUMENTS(place));
	if (pf->selector.last_vf != UINT32_MAX && pf->selector.last_vf >= (uint32_t)count)
		return place_refuse(pf->node->place, draft->error,
				    "%s has no VF %u, as numVfs is %d at " PLACE_FORMAT
				    "; VFs count from 0, so a range must end below numVfs",
				    pf->selector.pf, pf->selector.last_vf, count,
				    PLACE_ARGUMENTS(place));
	return 0;
}

static int check_num_vfs(const struct draft *draft)
{
	CLEANUP(lookup_clear) struct lookup creators = { 0 };
	int r = 0;

	/* Backwards, so that the first pool to give a number is the one that stays. */
	for (size_t i = draft->pf_count; i-- > 0;)
		if (num_vfs(draft, &draft->pfs[i]) >= 0 &&
		    lookup_set(&creators, draft->pfs[i].selector.pf, &draft->pfs[i]) < 0)
			return error_no_memory(draft->error);
	for (size_t i = 0; r == 0 && i < draft->pf_count; i++) {
		const struct draft_pf *creator = lookup_get(&creators, draft->pfs[i].selector.pf);

		if (creator)
			r = check_pf(draft, &draft->pfs[i], creator);
	}
	return r;
}

int draft_check_conflicts(const struct draft *draft)
{
	int r = check_names(draft->pools, draft->pool_count, NULL, draft->error);

	if (r == 0)
		r = check_names(draft->policies, draft->policy_count, draft->config->policies,
				draft->error);
	if (r == 0)
		r = draft_check_variables(draft);
	return r < 0 ? r : check_num_vfs(draft);
}

static int refuse_missing_pool(const struct config *config, const struct node *name,
			       struct error *error)
{
	CLEANUP(buffer_clear) struct buffer names = { 0 };
	struct suggestion suggestion = { .typed = name->text };

	for (size_t i = 0; i < config->pool_count; i++) {
		suggestion_consider(&suggestion, config->pools[i].name);
		if (i <= POOLS_LISTED_MAX)
			buffer_printf(&names, "%s%s", i ? ", " : "the pools are ",
				      i < POOLS_LISTED_MAX ? config->pools[i].name : "...");
	}
	return place_refuse(name->place, error, "there is no pool %s%s; %s", QUOTED(name->text),
			    suggestion_text(&suggestion).text,
			    names.length ? names.data
					 : "define it under pools, as this node has none");
}

static int check_without_vfs(const struct interface *interface, const struct pool *pool,
			     const struct node *map, struct error *error)
{
	const char *key = interface->settings.guid ? "guid" : NULL;

	for (enum vf_setting i = 0; !key && i < VF_SETTING_COUNT; i++)
		if (interface->settings.vf.present[i])
			key = vf_setting_name(i);
	if (key)
		return place_refuse(
			node_find(map, key)->key->place, error,
			"%s is a VF setting, and %s is a %s pool; remove it, or use an sriov pool",
			key, QUOTED(pool->name), pool_mode_name(pool->mode));
	if (interface->request.allow_min_tx_rate || interface->request.allow_max_tx_rate)
		return place_refuse(
			node_get(node_get(map, "podRequest"), "allow")->place, error,
			"rates are VF settings, and %s is a %s pool; allow only mac and addresses",
			QUOTED(pool->name), pool_mode_name(pool->mode));
	return 0;
}

static int check_without_link(const struct draft *draft, const struct interface *interface,
			      const struct node *map)
{
	const struct settings *settings = &interface->settings;
	const char *key = settings->mtu			      ? "mtu"
			  : settings->sysctls.count	      ? "sysctls"
			  : settings->addressing.route_count  ? "routes"
			  : settings->source_routing	      ? "sourceRouting"
			  : settings->options.vrf.table	      ? "vrf"
			  : settings->options.neighbour_count ? "neighbours"
			  : settings->options.promiscuous     ? "promiscuous"
			  : settings->options.all_multicast   ? "allMulticast"
							      : NULL;

	if (!key && settings->guid)
		return draft_warn(
			draft, node_find(map, "guid")->key,
			"guid is never set on the VFs of %s, which are bound to vfio-pci, and can fail their attach; remove it",
			QUOTED(interface->pool));
	if (!key)
		return 0;
	return place_refuse(
		node_find(map, key)->key->place, draft->error,
		"%s needs a kernel interface, and the VFs of %s are bound to vfio-pci; remove it, and set it in the application",
		key, QUOTED(interface->pool));
}

static int settle_inheritance(struct pool *pool, const struct node *map, struct error *error)
{
	pool->needs_address = true;
	if ((pool_flags(pool) & (KIND_HAS_LINK | KIND_SHARED)) == KIND_HAS_LINK)
		return 0;
	return place_refuse(
		node_find(map, "inheritAddresses")->key->place, error,
		"inheritAddresses needs a link that moves into the workload, and %s is a %s pool; use addresses or ipam",
		QUOTED(pool->name), pool->mode == POOL_SHARED ? "shared" : "vfio-pci");
}

/* A whole NIC on vfio-pci has neither a link nor a PF to give it a MAC. */
static int check_mac(const struct interface *interface, const struct pool *pool,
		     const struct node *map, struct error *error)
{
	const bool ipvlan = pool->share_link == SHARE_IPVLAN;
	const struct node *node = interface->settings.mac.length ? node_find(map, "mac")->key
				  : interface->request.allow_mac
					  ? node_get(node_get(map, "podRequest"), "allow")
					  : NULL;

	if (!node ||
	    !(ipvlan || (pool->mode == POOL_HOST_DEVICE && pool->device_type == DEVICE_TYPE_VFIO)))
		return 0;
	return place_refuse(node->place, error, "mac cannot be set in pool %s, %s; remove it",
			    QUOTED(pool->name),
			    ipvlan ? "whose ipvlans have their NIC's"
				   : "whose NICs are bound to vfio-pci");
}

static int check_use(const struct draft *draft, const struct interface *interface,
		     struct pool *pool, const struct node *map)
{
	int r = 0;

	if (pool->mode != POOL_SRIOV)
		r = check_without_vfs(interface, pool, map, draft->error);
	if (r == 0 && interface->settings.bond.leg)
		r = config_check_bond_pool(interface, pool, map, draft->error);
	if (r == 0)
		r = check_mac(interface, pool, map, draft->error);
	if (r == 0 && interface->settings.has_traffic_class && !pool->is_rdma &&
	    pool->selection == SELECTED)
		r = place_refuse(
			node_find(map, "trafficClass")->key->place, draft->error,
			"trafficClass is for RDMA, and the pool %s has none; add isRdma: true to it, or remove this",
			QUOTED(pool->name));
	if (r == 0)
		r = draft_check_tuning(draft, pool, map);
	if (r == 0 && interface->settings.inherit_addresses)
		r = settle_inheritance(pool, map, draft->error);
	if (r == 0 && pool->device_type == DEVICE_TYPE_VFIO)
		r = check_without_link(draft, interface, map);
	return r;
}

int draft_check_references(const struct draft *draft)
{
	CLEANUP(lookup_clear) struct lookup pools = { 0 };
	const struct config *config = draft->config;
	const struct node *const *maps = draft->interfaces;
	int r = 0;

	for (size_t i = 0; i < config->pool_count; i++)
		if (lookup_set(&pools, config->pools[i].name, &config->pools[i]) < 0)
			return error_no_memory(draft->error);
	for (size_t i = 0; i < draft->policy_count; i++)
		for (size_t j = 0; r == 0 && j < config->policies[i].interface_count; j++) {
			const struct interface *interface = &config->policies[i].interfaces[j];
			const struct node *map = *maps++;
			struct pool *pool = (struct pool *)lookup_get(&pools, interface->pool);

			if (!pool)
				r = refuse_missing_pool(config, config_pool_node(interface, map),
							draft->error);
			else
				r = check_use(draft, interface, pool, map);
		}
	return r < 0 ? r : draft_settle_rails(draft);
}
