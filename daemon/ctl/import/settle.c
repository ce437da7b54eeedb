/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/settle.h"

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/nodes.h"
#include "ctl/import/pool.h"

/* Takes "A" or "A-B", and the separator before it. A bad range is the loader's to refuse. */
static bool take_range(const char **text, unsigned long *first, unsigned long *last)
{
	char *end;

	if (**text != '#' && **text != ',')
		return false;
	*first = *last = strtoul(*text + 1, &end, 10);
	if (*end == '-')
		*last = strtoul(end + 1, &end, 10);
	*text = end + strcspn(end, ",");
	return true;
}

static bool ranges_meet(const char *a, const char *b)
{
	unsigned long a_first, a_last, b_first, b_last;

	if (!*a || !*b)
		return true;
	while (take_range(&a, &a_first, &a_last))
		for (const char *rest = b; take_range(&rest, &b_first, &b_last);)
			if (a_first <= b_last && b_first <= a_last)
				return true;
	return false;
}

/* Skips what the loader takes as optional, so that two spellings of one value compare equal. */
static const char *essence(enum selector selector, const char *text)
{
	const char *rest = NULL;

	if (selector == SELECT_ROOT_DEVICES || selector == SELECT_PCI_ADDRESSES)
		rest = text_after(text, "0000:");
	else if (selector == SELECT_VENDORS || selector == SELECT_DEVICES ||
		 selector == SELECT_PF_DEVICES)
		rest = text_after(text, "0x");
	else if (selector == SELECT_LINK_TYPES)
		rest = strchr("iI", text[0]) ? "infiniband" : "ether";
	return rest ? rest : text;
}

static bool lists_meet(const struct import_pool *a, const struct import_pool *b,
		       enum selector selector, bool with_ranges)
{
	for (size_t i = 0; i < a->selectors[selector].count; i++) {
		const char *one = essence(selector, a->selectors[selector].items[i]);
		const size_t length = strcspn(one, "#");

		for (size_t j = 0; j < b->selectors[selector].count; j++) {
			const char *other = essence(selector, b->selectors[selector].items[j]);

			if (strncasecmp(one, other, length) == 0 && strchr("#", other[length]) &&
			    (!with_ranges || ranges_meet(one + length, other + length)))
				return true;
		}
	}
	return false;
}

/* True unless the selectors prove that no device matches both. */
static bool may_overlap(const struct import_pool *a, const struct import_pool *b)
{
	if (a->mode != b->mode && a->mode != MODE_SHARED && b->mode != MODE_SHARED)
		return false;
	for (enum selector i = 0; i < SELECT_COUNT; i++)
		if (a->selectors[i].count && b->selectors[i].count && !lists_meet(a, b, i, true))
			return false;
	return true;
}

static bool share_a_pf(const struct import_pool *a, const struct import_pool *b)
{
	return lists_meet(a, b, SELECT_PF_NAMES, false) ||
	       lists_meet(a, b, SELECT_ROOT_DEVICES, false);
}

static bool covers(const struct strv *all, const struct strv *some)
{
	for (size_t i = 0; i < some->count; i++)
		if (!strv_contains(all, some->items[i]))
			return false;
	return true;
}

/* Two objects of selectors make one only if they differ in a single list. Joining more would add
 * every combination: {8086, ens1} and {15b3, ens2} would also take an 8086 named ens2. */
static bool merge(struct import *import, struct import_pool *into, struct import_pool *pool)
{
	enum selector differing = SELECT_COUNT;
	struct strv *target;
	const struct strv *added;

	if (!text_equal(into->prefix, pool->prefix) || into->mode != pool->mode ||
	    into->external != pool->external || into->vfio != pool->vfio ||
	    into->is_rdma != pool->is_rdma || into->vhost_net != pool->vhost_net ||
	    into->ignore_numa != pool->ignore_numa || into->num_vfs != pool->num_vfs ||
	    into->mtu != pool->mtu || into->hca_max != pool->hca_max)
		return false;
	for (enum selector i = 0; i < SELECT_COUNT; i++) {
		if (covers(&into->selectors[i], &pool->selectors[i]) &&
		    covers(&pool->selectors[i], &into->selectors[i]))
			continue;
		if (differing != SELECT_COUNT)
			return false;
		differing = i;
	}
	if (differing == SELECT_COUNT)
		return true;
	/* Its devices move up in the order, past these. */
	for (const struct import_pool *between = into + 1; between < pool; between++)
		if (!between->merged && !text_equal(between->name, pool->name) &&
		    !import_nodes_apart(between, pool) && may_overlap(between, pool))
			return false;

	target = &into->selectors[differing];
	added = &pool->selectors[differing];
	if (added->count == 0)
		strv_clear(target);
	for (size_t i = 0; target->count && i < added->count; i++)
		if (!strv_contains(target, added->items[i]))
			reader_has_memory(&import->reader, strv_add(target, added->items[i]) == 0);
	return true;
}

static void leave_out(struct import *import, struct import_pool *pool,
		      const struct import_pool *other, const char *reason, const char *advice)
{
	import_pool_leave_out(import, pool, pool->origin,
			      reader_format(&import->reader, "%s %s (%s); %s", reason,
					    QUOTED(other->name),
					    reader_place(&import->reader, other->origin), advice));
}

/* A node has one pool of a name: the first whose nodeSelector matches. */
static void settle_name(struct import *import, struct import_pool *pool)
{
	const struct import_pool *rival = NULL;

	for (struct import_pool *first = import->pools; first < pool; first++) {
		if (!import_pool_is_live(first) || !text_equal(first->name, pool->name))
			continue;
		if (!import_nodes_equal(first, pool) && first->nodes &&
		    text_equal(first->prefix, pool->prefix)) {
			rival = import_nodes_apart(first, pool) ? rival : first;
			continue;
		}
		pool->merged = import_nodes_equal(first, pool) && merge(import, first, pool);
		if (!pool->merged)
			leave_out(
				import, pool, first, "this part cannot be one pool with",
				"give it another name, or list the devices of both in one selector");
		return;
	}
	if (rival)
		reader_note(
			&import->reader, pool->origin,
			"a node that also matches the nodeSelector at %s gets only that part of %s",
			reader_place(&import->reader, rival->origin), QUOTED(pool->name));
}

/* A device goes to the first pool that selects it, so leaving one out can widen a later one. */
static void settle_heirs(struct import *import, struct import_pool *pool)
{
	for (const struct import_pool *first = import->pools; first < pool; first++)
		if (first->left_out && !first->merged && first->mode != MODE_SHARED &&
		    pool->mode != MODE_SHARED && !import_nodes_apart(first, pool) &&
		    !text_equal(first->name, pool->name) && may_overlap(first, pool)) {
			leave_out(import, pool, first, "it could take over the devices of",
				  "restore that first, or narrow this one");
			return;
		}
}

static void settle_rivals(struct import *import, struct import_pool *pool)
{
	for (struct import_pool *first = import->pools; first < pool && import_pool_is_live(pool);
	     first++) {
		const bool disagree = first->num_vfs >= 0 && pool->num_vfs >= 0 &&
				      first->num_vfs != pool->num_vfs;

		if (!import_pool_is_live(first) || import_nodes_apart(first, pool) ||
		    !share_a_pf(first, pool) || text_equal(first->name, pool->name))
			continue;
		if (disagree && first->nodes && pool->nodes && !import_nodes_equal(first, pool)) {
			reader_note(
				&import->reader, pool->origin,
				"%s has another numVfs for this PF, so a node that matches both nodeSelectors refuses the configuration",
				QUOTED(first->name));
		} else if (disagree && may_overlap(first, pool)) {
			leave_out(import, pool, first, "its numVfs is overridden by",
				  "give the two the same number, and ranges of VFs");
		} else if (disagree) {
			struct import_pool *fewer = first->num_vfs < pool->num_vfs ? first : pool;

			reader_note(
				&import->reader, fewer->origin,
				"numVfs is not carried over: %s asks for more on the same PF; any other PF of this pool needs a numVfs of its own",
				QUOTED(fewer == pool ? first->name : pool->name));
			fewer->num_vfs = -1;
		}
	}
}

static void note_changes(struct import *import, struct import_pool *pool)
{
	const bool shared = pool->mode == MODE_SHARED;

	/* The shared plugin offered a link in each resource that selected it. */
	for (const struct import_pool *first = import->pools; first < pool; first++)
		if (import_pool_is_live(first) && !text_equal(first->name, pool->name) &&
		    !import_nodes_apart(first, pool) && may_overlap(first, pool) &&
		    (!shared || first->mode != MODE_VFS ||
		     !pool->selectors[SELECT_IF_NAMES].count)) {
			pool->shadowed = true;
			reader_note(
				&import->reader, pool->origin,
				"a link is in one pool only, so %s gets none that an earlier pool selects, such as %s",
				QUOTED(pool->name), QUOTED(first->name));
			break;
		}
	if (!shared && import_find_pool(import, pool->name) == pool &&
	    (strchr(pool->name, '-') || strchr(pool->prefix, '-')))
		reader_note(&import->reader, pool->origin,
			    "the PCIDEVICE variables of %s have '_' where they had '-'",
			    QUOTED(pool->name));
	if (pool->ignore_numa)
		reader_note(
			&import->reader, pool->origin,
			"excludeTopology becomes numa: ignore in policies, but the kubelet is still told each slot's NUMA node");
}

/* A shared pool takes VFs too, so it must not come before theirs. */
static int compare(const void *one, const void *other)
{
	const struct import_pool *a = one, *b = other;

	if ((a->mode == MODE_SHARED) != (b->mode == MODE_SHARED))
		return a->mode == MODE_SHARED ? 1 : -1;
	if (a->priority != b->priority)
		return a->priority < b->priority ? -1 : 1;
	return a->position < b->position ? -1 : a->position > b->position;
}

static bool selects(const struct import_pool *pool)
{
	for (enum selector i = 0; i < SELECT_COUNT; i++)
		if (pool->selectors[i].count)
			return true;
	return false;
}

/* A dump has the operator's node policies, and what it wrote for each node from them. */
static void settle_generated(struct import *import, struct import_pool *pool)
{
	for (size_t i = 0; pool->generated && !pool->merged && i < import->pool_count; i++) {
		const struct import_pool *policy = &import->pools[i];

		if (policy->tool != TOOL_OPERATOR || policy->generated ||
		    !text_equal(policy->name, pool->name))
			continue;
		pool->merged = true;
		reader_note(&import->reader, pool->origin,
			    "not carried over: the operator wrote this from %s",
			    reader_place(&import->reader, policy->origin));
	}
}

void import_settle_pools(struct import *import)
{
	ARRAY_SORT(import->pools, import->pool_count, compare);
	for (size_t i = 0; i < import->pool_count; i++) {
		struct import_pool *pool = &import->pools[i];

		settle_generated(import, pool);
		if (import_pool_is_live(pool) && !selects(pool))
			import_pool_leave_out(import, pool, pool->origin,
					      "a pool needs at least one selector");
		if (import_pool_is_live(pool))
			settle_heirs(import, pool);
		if (import_pool_is_live(pool))
			settle_name(import, pool);
		settle_rivals(import, pool);
		if (import_pool_is_live(pool))
			note_changes(import, pool);
	}
}
