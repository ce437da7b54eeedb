/* SPDX-License-Identifier: Apache-2.0 */
/* What the node's labels make of the pools and files that have a nodeSelector. */
#include "base/array.h"
#include "base/text.h"
#include "config/lookup.h"
#include "config/sections.h"

int config_read_node_selector(const struct value *value, void *target)
{
	CLEANUP(label_selector_clear) struct label_selector selector = { 0 };
	const struct draft *draft = value->draft;
	struct config *config = draft->config;
	enum selection *selection = target;
	const int r = config_read_label_selector(value, &selector);

	if (r < 0)
		return r;
	if (draft->for_all_nodes)
		*selection = SELECTED;
	else if (!draft->node_labels)
		*selection = UNDECIDED;
	else
		*selection = label_selector_unmet(&selector, draft->node_labels) ? NOT_SELECTED
										 : SELECTED;
	return ARRAY_APPEND(config->selections, config->selection_count, *selection) < 0
		       ? error_no_memory(value->error)
		       : 0;
}

static void forget_pfs(struct draft *draft, size_t pool)
{
	for (size_t i = draft->pf_count; i-- > 0;)
		if (draft->pfs[i].pool == pool)
			ARRAY_REMOVE(draft->pfs, draft->pf_count, i);
}

static int drop_pool(struct draft *draft, size_t index)
{
	struct config *config = draft->config;
	struct pool *pool = &config->pools[index];

	if (pool->selection != UNDECIDED)
		config_clear_pool(pool);
	else if (ARRAY_APPEND(config->undecided_pools, config->undecided_pool_count, *pool) < 0)
		return -ENOMEM;
	ARRAY_REMOVE(config->pools, config->pool_count, index);
	ARRAY_REMOVE(draft->pools, draft->pool_count, index);
	forget_pfs(draft, index);
	for (size_t i = 0; i < draft->pf_count; i++)
		draft->pfs[i].pool -= draft->pfs[i].pool > index;
	return 0;
}

static bool is_used(const struct config *config, const char *pool)
{
	for (size_t i = 0; i < config->policy_count; i++)
		for (size_t j = 0; j < config->policies[i].interface_count; j++)
			if (text_equal(config->policies[i].interfaces[j].pool, pool))
				return true;
	return false;
}

/* One that follows a pool without a nodeSelector stays, to be refused for its name. */
static int find_losers(struct config *config, bool *losers)
{
	CLEANUP(lookup_clear) struct lookup winners = { 0 };

	for (size_t i = 0; i < config->pool_count; i++) {
		struct pool *pool = &config->pools[i];
		const struct pool *winner = lookup_get(&winners, pool->name);

		if (winner && winner->selection != NOT_SELECTED) {
			losers[i] = winner->has_node_selector;
			if (winner->selection == UNDECIDED)
				pool->selection = UNDECIDED;
			continue;
		}
		if (winner)
			losers[winner - config->pools] = true;
		losers[i] = pool->selection == NOT_SELECTED && !is_used(config, pool->name);
		if (lookup_set(&winners, pool->name, pool) < 0)
			return -ENOMEM;
	}
	return 0;
}

int draft_settle_node_selectors(struct draft *draft)
{
	struct config *config = draft->config;
	CLEANUP(pointer_free) bool *losers = calloc(config->pool_count + 1, sizeof(*losers));
	int r = losers ? find_losers(config, losers) : -ENOMEM;

	for (size_t i = config->pool_count; r == 0 && i-- > 0;) {
		struct pool *pool = &config->pools[i];

		if (losers[i]) {
			r = drop_pool(draft, i);
		} else if (pool->selection != SELECTED) {
			forget_pfs(draft, i);
			/* It asks nothing of the node, nor of settings that its file would bring.
			 */
			pool->num_vfs = -1;
			pool->pf_mtu = 0;
			pool->device_type = DEVICE_TYPE_NETDEVICE;
			pool->is_rdma = pool->need_vhost_net = false;
			pool->rdma_limits = (struct rdma_limits){ 0 };
			pool->require_request = pool->require_bandwidth_request = false;
		}
	}
	return r < 0 ? error_no_memory(draft->error) : 0;
}

const char *pool_absence(const struct pool *pool)
{
	if (pool->selection == UNDECIDED)
		return "it has a nodeSelector, and the node's labels are not known";
	return pool->selection == NOT_SELECTED ? "its nodeSelector does not match this node" : NULL;
}

int draft_check_api(const struct draft *draft)
{
	if (!draft->needs_api || draft->config->api_credentials)
		return 0;
	return place_refuse(
		draft->needs_api_place, draft->error,
		"%s needs labels from the Kubernetes API; add sources: {api: true}, or remove it",
		draft->needs_api);
}

void draft_need_api(struct draft *draft, const struct node *node, const char *key)
{
	if (draft->needs_api)
		return;
	draft->needs_api = key;
	draft->needs_api_place = node->place;
}
