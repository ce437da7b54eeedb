/* SPDX-License-Identifier: Apache-2.0 */
#include <time.h>

#include "plan_node.h"

#define ROUNDS 20000
#define DEVICES_MAX 12

static const char *const pools[] = { "fast", "slow" };

static unsigned int below(unsigned int *seed, unsigned int limit)
{
	return (unsigned int)rand_r(seed) % limit;
}

/* Mostly one pool and onePerPf, where the hard cases are. */
static void invent(struct node *node, unsigned int *seed)
{
	const unsigned int pf_count = 1 + below(seed, 5);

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

static bool share_pf(const struct node *node, size_t a, size_t b)
{
	return a == b || (node->hardware[a].is_vf && node->hardware[b].is_vf &&
			  text_equal(node->hardware[a].pf_pci, node->hardware[b].pf_pci));
}

/* Whether the want's pick breaks no rule, given the picks before it. */
static bool is_legal(const struct node *node, const size_t *picks, size_t want,
		     enum availability worst)
{
	const struct interface *group = node->wants[want].interface;
	const size_t pick = picks[want];

	if (pick >= node->count || node->candidates[pick].availability > worst ||
	    !text_equal(node->candidates[pick].pool, group->pool))
		return false;
	for (size_t i = 0; i < want; i++)
		if (picks[i] == pick ||
		    (node->wants[i].interface == group &&
		     group->placement == PLACEMENT_ONE_PER_PF && share_pf(node, picks[i], pick)))
			return false;
	return true;
}

static bool brute_force(const struct node *node, size_t *picks, size_t want,
			enum availability worst)
{
	bool follows;

	if (want == node->plan.count)
		return true;
	follows = want > 0 && node->wants[want - 1].interface == node->wants[want].interface;
	for (picks[want] = follows ? picks[want - 1] + 1 : 0; picks[want] < node->count;
	     picks[want]++)
		if (is_legal(node, picks, want, worst) && brute_force(node, picks, want + 1, worst))
			return true;
	return false;
}

static bool has_answer(const struct node *node, enum availability worst)
{
	size_t picks[VFPLUG_INTERFACES_MAX];

	return brute_force(node, picks, 0, worst);
}

static void check_choice(struct node *node)
{
	const enum availability worst =
		has_answer(node, CANDIDATE_FREE) ? CANDIDATE_FREE : CANDIDATE_SOON;
	size_t picks[VFPLUG_INTERFACES_MAX] = { 0 };

	for (size_t i = 0; i < node->plan.count; i++) {
		picks[i] = node->wants[i].candidate;
		assert_true(is_legal(node, picks, i, worst));
	}
	assert_int_equal(node_choose(node), 0);
	for (size_t i = 0; i < node->plan.count; i++)
		assert_int_equal(node->wants[i].candidate, picks[i]);
}

static void check_refusal(struct node *node)
{
	const struct error first = node->error;

	assert_false(has_answer(node, CANDIDATE_SOON));
	for (size_t i = 0; i < node->plan.count; i++)
		assert_int_equal(node->wants[i].candidate, SIZE_MAX);
	assert_int_equal(node_choose(node), -ENOSPC);
	assert_string_equal(node->error.message, first.message);
}

static void test_choice_is_legal_and_found_whenever_there_is_one(void **state)
{
	CLEANUP(pointer_free) struct node *node = calloc(1, sizeof(*node));
	int refusals = 0;

	for (int round = 0; round < ROUNDS; round++) {
		invent(node, *state);
		if (node_choose(node) == 0) {
			check_choice(node);
		} else {
			check_refusal(node);
			refusals++;
		}
	}
	assert_in_range(refusals, ROUNDS / 10, ROUNDS - ROUNDS / 10);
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
		pfs |= 1U << (node->hardware[node->wants[i].candidate].pf_pci[0] - '0');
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
	unsigned int seeds[] = { seed, seed };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(test_choice_is_legal_and_found_whenever_there_is_one,
					  &seeds[0]),
		cmocka_unit_test_prestate(test_pack_uses_the_fewest_pfs_and_spread_the_most,
					  &seeds[1]),
	};

	print_message("VFPLUG_TEST_SEED=%u\n", seed);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
