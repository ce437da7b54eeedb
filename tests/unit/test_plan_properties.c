/* SPDX-License-Identifier: Apache-2.0 */
#include <time.h>

#include "plan_node.h"

#define ROUNDS 20000
#define DEVICES_MAX 12
#define PFS_MAX 5

static const char *const pools[] = { "fast", "slow" };

static unsigned int below(unsigned int *seed, unsigned int limit)
{
	return (unsigned int)rand_r(seed) % limit;
}

/* Mostly one pool and onePerPf, where the hard cases are. */
static void invent(struct node *node, unsigned int *seed)
{
	const unsigned int pf_count = 1 + below(seed, PFS_MAX);

	node_reset(node);
	for (unsigned int n = below(seed, DEVICES_MAX + 1); n > 0; n--) {
		const char *pool = pools[below(seed, 6) == 0];
		const unsigned int pf = below(seed, pf_count);
		const enum availability availability = below(seed, below(seed, 2) ? 2 : 4);

		node_add(node, pool, pf, below(seed, 3) ? availability : CANDIDATE_FREE);
		node->hardware[node->count - 1].is_vf = below(seed, 12) != 0;
	}
	for (unsigned int n = 1 + below(seed, 3); n > 0; n--) {
		const char *pool = pools[below(seed, 10) == 0];
		const enum placement placement =
			below(seed, 2) ? PLACEMENT_ONE_PER_PF : below(seed, 2);

		node_want(node, pool, placement, 1 + below(seed, 3));
	}
}

/* Adds NUMA nodes, GPUs, rates and shares. Values are few, so that PFs often look alike. */
static void embellish(struct node *node, unsigned int *seed)
{
	const bool has_shares = below(seed, 4) == 0, has_nodes = below(seed, 3);
	struct candidate pfs[PFS_MAX];
	int32_t nodes[PFS_MAX];

	for (size_t i = 0; i < PFS_MAX; i++) {
		pfs[i].pf_speed_mbps = below(seed, 12) ? 6 + 3 * below(seed, 2) : 0;
		pfs[i].nearness = below(seed, 4) == 0;
		nodes[i] = has_nodes ? (int32_t)below(seed, 4) - 1 : -1;
	}
	for (size_t i = 0; i < node->count; i++) {
		struct candidate *candidate = &node->candidates[i];
		struct hardware *hardware = &node->hardware[i];
		const int pf = hardware->pf_pci[0] - '0';

		candidate->pf_speed_mbps = pfs[pf].pf_speed_mbps;
		candidate->nearness = pfs[pf].nearness;
		hardware->numa_node = below(seed, 30) ? nodes[pf] : 0;
		if (candidate->availability != CANDIDATE_FREE)
			candidate->booked_mbps = below(seed, 5);
		if (has_shares && candidate->pool == pools[1])
			candidate->share_of = hardware->pf_pci;
		if (below(seed, 20) == 0)
			candidate->pool = NULL;
	}
	for (size_t i = 0; i < node->plan.count; i++) {
		struct iface_request *iface = &node->ifaces[i];

		if (i > 0 && iface->interface == iface[-1].interface && below(seed, 3)) {
			*iface = iface[-1];
			continue;
		}
		iface->numa = below(seed, 3);
		iface->numa_nodes =
			iface->numa == NUMA_REQUIRE ? 1 + below(seed, 7) : below(seed, 8);
		iface->settings.vf.present[VF_MIN_TX_RATE] = true;
		iface->settings.vf.value[VF_MIN_TX_RATE] = below(seed, 3) ? below(seed, 7) : 0;
	}
}

/* Few enough requests for the devices that rates and nodes often decide. */
static void invent_rich(struct node *node, unsigned int *seed)
{
	const unsigned int pf_count = 2 + below(seed, PFS_MAX - 1);

	node_reset(node);
	for (unsigned int n = DEVICES_MAX - below(seed, 5); n > 0; n--) {
		const char *pool = pools[below(seed, 4) == 0];
		const unsigned int pf = below(seed, pf_count);

		node_add(node, pool, pf, below(seed, 3) ? CANDIDATE_FREE : below(seed, 4));
	}
	for (unsigned int n = 1 + below(seed, 3); n > 0; n--) {
		const bool rare = below(seed, 5) == 0;
		const enum placement placement = below(seed, 3);

		node_want(node, pools[rare], placement, 1 + below(seed, 2));
	}
	embellish(node, seed);
}

/* PFs that differ only in their speed, and rates that barely fit. */
static void invent_packing(struct node *node, unsigned int *seed)
{
	node_reset(node);
	for (unsigned int pf = 0; pf < 3; pf++) {
		const uint32_t speed_mbps = 4 + below(seed, 9);

		for (int vf = 0; vf < 2; vf++) {
			node_add(node, pools[0], pf, CANDIDATE_FREE);
			node->candidates[node->count - 1].pf_speed_mbps = speed_mbps;
		}
	}
	for (int group = 0; group < 3; group++) {
		const enum placement placement = below(seed, 3);

		node_want(node, pools[0], placement, 1 + below(seed, 2));
		node_want_rate(node, 2 + below(seed, 5));
	}
}

/* What an answer may use. */
struct terms {
	enum availability worst;
	bool local; /* `prefer` is met too */
	bool any_rate;
	bool any_node;
};

static bool share_pf(const struct node *node, size_t a, size_t b)
{
	return a == b || (node->hardware[a].is_vf && node->hardware[b].is_vf &&
			  text_equal(node->hardware[a].pf_pci, node->hardware[b].pf_pci));
}

static uint32_t rate_of(const struct iface_request *iface)
{
	return iface->settings.vf.value[VF_MIN_TX_RATE];
}

static bool has_bandwidth(const struct node *node, const size_t *picks, size_t iface,
			  enum availability worst)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < node->count; i++)
		if (share_pf(node, i, picks[iface]) && node->candidates[i].availability > worst)
			sum += node->candidates[i].booked_mbps;
	for (size_t i = 0; i <= iface; i++)
		if (share_pf(node, picks[i], picks[iface]))
			sum += rate_of(&node->ifaces[i]);
	return sum <= node->candidates[picks[iface]].pf_speed_mbps;
}

static bool is_on_node(const struct iface_request *iface, const struct hardware *hardware,
		       bool local)
{
	const bool binding = iface->numa == NUMA_REQUIRE || (local && iface->numa == NUMA_PREFER);

	return !binding || !iface->numa_nodes || hardware->numa_node < 0 ||
	       (iface->numa_nodes >> hardware->numa_node & 1);
}

static const char *pf_of(const struct candidate *candidate)
{
	const struct hardware *hardware = candidate->hardware;

	return candidate->share_of ?: hardware->is_vf ? hardware->pf_pci : hardware->id;
}

/* Whether as many of the pool's PFs come before the pick's, as siblings before the interface. */
static bool is_on_its_rail(const struct node *node, size_t iface, const struct candidate *pick)
{
	CLEANUP(strv_clear) struct strv earlier = { 0 };
	size_t siblings = 0;

	for (size_t i = 0; i < iface; i++)
		siblings += node->ifaces[i].interface == node->ifaces[iface].interface;
	for (size_t i = 0; i < node->count; i++) {
		const char *pf = pf_of(&node->candidates[i]);

		if (node->candidates[i].pool == pick->pool && strcmp(pf, pf_of(pick)) < 0 &&
		    !strv_contains(&earlier, pf))
			assert_int_equal(strv_add(&earlier, pf), 0);
	}
	return earlier.count == siblings;
}

/* Whether the want's pick breaks no rule, given the picks before it. */
static bool is_legal(const struct node *node, const size_t *picks, size_t iface, struct terms terms)
{
	const struct interface *group = node->ifaces[iface].interface;
	const size_t pick = picks[iface];
	const struct candidate *candidate = &node->candidates[pick];

	if (candidate->availability > terms.worst || candidate->pool != group->pool)
		return false;
	if (group->placement == PLACEMENT_ONE_PER_PF && !is_on_its_rail(node, iface, candidate))
		return false;
	for (size_t i = 0; i < iface; i++)
		if (picks[i] == pick ||
		    (node->ifaces[i].interface == group &&
		     (group->placement == PLACEMENT_ONE_PER_PF || candidate->share_of) &&
		     share_pf(node, picks[i], pick)))
			return false;
	return (terms.any_node ||
		is_on_node(&node->ifaces[iface], candidate->hardware, terms.local)) &&
	       (terms.any_rate || !rate_of(&node->ifaces[iface]) ||
		has_bandwidth(node, picks, iface, terms.worst));
}

static bool ask_the_same(const struct iface_request *a, const struct iface_request *b)
{
	return a->interface == b->interface && a->interface->placement != PLACEMENT_ONE_PER_PF &&
	       rate_of(a) == rate_of(b) && a->numa == b->numa && a->numa_nodes == b->numa_nodes;
}

static bool brute_force(const struct node *node, size_t *picks, size_t iface, struct terms terms)
{
	bool follows;

	if (iface == node->plan.count)
		return true;
	follows = iface > 0 && ask_the_same(&node->ifaces[iface - 1], &node->ifaces[iface]);
	for (picks[iface] = follows ? picks[iface - 1] + 1 : 0; picks[iface] < node->count;
	     picks[iface]++)
		if (is_legal(node, picks, iface, terms) &&
		    brute_force(node, picks, iface + 1, terms))
			return true;
	return false;
}

static bool has_answer(const struct node *node, struct terms terms)
{
	size_t picks[VFPLUG_INTERFACES_MAX];

	return brute_force(node, picks, 0, terms);
}

static void check_choice(struct node *node)
{
	CLEANUP(strv_clear) struct strv trace = { 0 };
	struct terms terms = { .worst = CANDIDATE_FREE, .local = true };
	size_t picks[VFPLUG_INTERFACES_MAX] = { 0 };

	terms.local = has_answer(node, terms);
	if (!has_answer(node, terms))
		terms.worst = CANDIDATE_SOON;
	for (size_t i = 0; i < node->plan.count; i++) {
		picks[i] = node->ifaces[i].candidate;
		assert_true(picks[i] < node->count && is_legal(node, picks, i, terms));
	}
	assert_int_equal(plan_choose(&node->plan, node->candidates, node->count, &trace, NULL), 0);
	for (size_t i = 0; i < node->plan.count; i++)
		assert_int_equal(node->ifaces[i].candidate, picks[i]);
}

/* Lifting the rule that a refusal blames must be what helps. Pools are refused one by one, so with
 * two, the other may have a cause of its own. */
static void check_cause(const struct node *node)
{
	struct terms terms = { .worst = CANDIDATE_SOON, .any_rate = true };

	for (size_t i = 0; i < node->group_count; i++)
		if (node->groups[i].pool != node->groups[0].pool)
			return;
	assert_int_equal(strstr(node->error.message, "bandwidth") != NULL, has_answer(node, terms));
	if (has_answer(node, terms))
		return;
	terms.any_node = true;
	if (has_answer(node, terms))
		assert_contains(node->error.message, "NUMA node");
}

static void check_refusal(struct node *node)
{
	const struct error first = node->error;

	assert_false(has_answer(node, (struct terms){ .worst = CANDIDATE_SOON }));
	check_cause(node);
	for (size_t i = 0; i < node->plan.count; i++)
		assert_int_equal(node->ifaces[i].candidate, SIZE_MAX);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_string_equal(node->error.message, first.message);
}

static void check_against_brute_force(void (*make)(struct node *, unsigned int *),
				      unsigned int *seed)
{
	CLEANUP(pointer_free) struct node *node = calloc(1, sizeof(*node));
	int refusals = 0;

	for (int round = 0; round < ROUNDS; round++) {
		make(node, seed);
		if (node_choose(node) == 0) {
			check_choice(node);
		} else {
			check_refusal(node);
			refusals++;
		}
	}
	assert_in_range(refusals, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

static void test_choice_is_legal_and_found_whenever_there_is_one(void **state)
{
	check_against_brute_force(invent, *state);
}

static void test_choice_keeps_to_numa_nodes_bandwidth_and_shares(void **state)
{
	check_against_brute_force(invent_rich, *state);
}

static void test_rates_are_packed_whenever_they_fit(void **state)
{
	check_against_brute_force(invent_packing, *state);
}

/* The fewest and the most PFs among all ways to take that many devices. */
static void count_pf_range(const struct node *node, size_t count, int *ret_fewest, int *ret_most)
{
	*ret_fewest = DEVICES_MAX;
	*ret_most = 0;
	for (unsigned int set = 0; set < 1U << node->count; set++) {
		unsigned int pfs = 0;

		if ((size_t)__builtin_popcount(set) != count)
			continue;
		for (size_t i = 0; i < node->count; i++)
			pfs |= (set >> i & 1) << (node->hardware[i].pf_pci[0] - '0');
		if (__builtin_popcount(pfs) < *ret_fewest)
			*ret_fewest = __builtin_popcount(pfs);
		if (__builtin_popcount(pfs) > *ret_most)
			*ret_most = __builtin_popcount(pfs);
	}
}

static int pfs_used(struct node *node, enum placement placement, uint32_t count)
{
	unsigned int pfs = 0;

	node_forget_wants(node);
	node_want(node, "fast", placement, count);
	assert_int_equal(node_choose(node), 0);
	for (size_t i = 0; i < count; i++)
		pfs |= 1U << (node->hardware[node->ifaces[i].candidate].pf_pci[0] - '0');
	return __builtin_popcount(pfs);
}

static void test_pack_uses_the_fewest_pfs_and_spread_the_most(void **state)
{
	CLEANUP(pointer_free) struct node *node = calloc(1, sizeof(*node));

	for (int round = 0; round < ROUNDS / 10; round++) {
		const unsigned int devices = 1 + below(*state, DEVICES_MAX);
		const unsigned int count = 1 + below(*state, devices);
		int fewest, most;

		node_reset(node);
		while (node->count < devices)
			node_add(node, "fast", below(*state, 5), CANDIDATE_FREE);
		count_pf_range(node, count, &fewest, &most);
		assert_int_equal(pfs_used(node, PLACEMENT_PACK, count), fewest);
		assert_int_equal(pfs_used(node, PLACEMENT_SPREAD, count), most);
	}
}

int main(void)
{
	const char *text = getenv("VFPLUG_TEST_SEED");
	const unsigned int seed = text ? strtoul(text, NULL, 10) : (unsigned int)time(NULL);
	unsigned int seeds[] = { seed, seed, seed, seed };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(test_choice_is_legal_and_found_whenever_there_is_one,
					  &seeds[0]),
		cmocka_unit_test_prestate(test_pack_uses_the_fewest_pfs_and_spread_the_most,
					  &seeds[1]),
		cmocka_unit_test_prestate(test_choice_keeps_to_numa_nodes_bandwidth_and_shares,
					  &seeds[2]),
		cmocka_unit_test_prestate(test_rates_are_packed_whenever_they_fit, &seeds[3]),
	};

	print_message("VFPLUG_TEST_SEED=%u\n", seed);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
