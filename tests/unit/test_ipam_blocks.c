/* SPDX-License-Identifier: Apache-2.0 */
/* The block logic of several nodes around a toy server, in orders of events that a real one seldom
 * shows: writes arrive late or never, watches lag, and nodes start again from their files. */
#include "unit.h"

#include "base/json.h"
#include "base/text.h"
#include "ipam/block_file.h"
#include "ipam/block_plan.h"
#include "ipam/builtin.h"
#include "ipam/choice.h"

#define NODES 5
#define FIRST 2 /* of 192.0.2.0/26 */
#define SIZE 61
#define WRITES_MAX 64

struct node {
	char name[8];
	struct blocks blocks;
	struct demand demand;
	size_t seen; /* of the history */
	struct json *file;
};

/* A request, or once it has succeeded, an event. Its version is its place in the history. */
struct write {
	enum block_verb verb;
	struct prefix prefix;
	struct node *node;
	uint64_t stamp;
	size_t precondition;
};

struct world {
	struct builtin builtin;
	struct node nodes[NODES];
	struct node *holders[CHUNK_SIZE];
	struct write pending[WRITES_MAX];
	size_t pending_count;
	struct write *history;
	size_t history_count;
	uint64_t now_usec;
	unsigned short random[3];
};

static unsigned roll(struct world *world, size_t limit)
{
	return (unsigned)((size_t)nrand48(world->random) % limit);
}

static void boot(struct world *world, struct node *node)
{
	char uid[BLOCK_UID_SIZE];

	blocks_clear(&node->blocks);
	node->blocks.reclaim_usec = USEC_PER_SEC;
	node->blocks.random[1] = (unsigned short)roll(world, 65536);
	node->blocks.random[2] = (unsigned short)roll(world, 65536);
	if (node->file)
		assert_int_equal(block_file_from_json(node->file, node->name, &node->blocks, uid),
				 0);
	node->seen = 0;
}

static void world_init(struct world *world, unsigned short seed, const char *ipam)
{
	*world = (struct world){ .now_usec = 1, .random = { 0, seed, seed } };
	assert_int_equal(builtin_parse(ipam, &world->builtin, NULL), 0);
	for (unsigned i = 0; i < NODES; i++) {
		struct node *node = &world->nodes[i];

		TEXT_FORMAT(node->name, "n%u", i);
		node->demand = (struct demand){ world->builtin.ranges[0], 1U << i, .spare = 2 };
		boot(world, node);
	}
}

static void world_clear(struct world *world)
{
	for (size_t i = 0; i < NODES; i++) {
		blocks_clear(&world->nodes[i].blocks);
		json_free(&world->nodes[i].file);
	}
	builtin_clear(&world->builtin);
	free(world->history);
}

/* 0: there is no such Lease. */
static size_t version_of(const struct world *world, const struct prefix *prefix)
{
	for (size_t i = world->history_count; i > 0; i--)
		if (block_order(&world->history[i - 1].prefix, prefix) == 0)
			return world->history[i - 1].verb == BLOCK_DELETE ? 0 : i;
	return 0;
}

static void deliver(struct world *world, size_t index, bool lost)
{
	const struct write write = world->pending[index];

	world->pending[index] = world->pending[--world->pending_count];
	if (!lost && version_of(world, &write.prefix) == write.precondition)
		assert_int_equal(ARRAY_APPEND(world->history, world->history_count, write), 0);
}

static void watch(struct world *world, struct node *node, size_t count)
{
	for (; count > 0 && node->seen < world->history_count; count--) {
		const struct write *event = &world->history[node->seen++];
		struct block_lease lease = { event->prefix, .own = event->node == node,
					     .stamp = event->stamp };

		TEXT_FORMAT(lease.version, "%zu", node->seen);
		if (event->verb == BLOCK_DELETE)
			blocks_delete_lease(&node->blocks, &event->prefix);
		else
			assert_int_equal(blocks_put_lease(&node->blocks, &lease, world->now_usec),
					 0);
	}
}

static void note_used(const struct world *world, struct node *node)
{
	struct chunk chunk = { chunk_of_ip(&node->demand.range.spans[0].first).base, 0 };

	for (unsigned i = 0; i < CHUNK_SIZE; i++)
		chunk.bits |= (uint64_t)(world->holders[i] == node) << i;
	ip_set_clear(&node->blocks.used);
	assert_int_equal(ip_set_add(&node->blocks.used, chunk), 0);
}

static void serve(struct world *world, struct node *node)
{
	static const struct freed freed;
	struct ip ip;

	note_used(world, node);
	while (node->demand.waiting > 0 &&
	       choice_in_blocks(&node->blocks, &freed, &node->demand.range, &ip)) {
		assert_null(world->holders[ip.bytes[3]]);
		world->holders[ip.bytes[3]] = node;
		node->demand.waiting--;
		note_used(world, node);
	}
}

static void advance(struct world *world, struct node *node)
{
	struct blocks *blocks = &node->blocks;

	note_used(world, node);
	assert_int_equal(blocks_observe(blocks, world->now_usec), 0);
	assert_int_equal(block_plan(blocks, &node->demand, 1, world->now_usec), 0);
	json_free(&node->file);
	node->file = block_file_to_json(blocks, node->name, "uid");
	for (size_t i = 0; i < blocks->own_count && world->pending_count < WRITES_MAX; i++) {
		const struct block *block = &blocks->own[i];
		const struct block_lease *lease = blocks_lease(blocks, &block->prefix);
		const enum block_verb verb = blocks_write_for(blocks, block);

		if (verb != BLOCK_NO_WRITE)
			world->pending[world->pending_count++] =
				(struct write){ verb, block->prefix, node, block->stamp,
						lease ? strtoul(lease->version, NULL, 10) : 0 };
	}
	serve(world, node);
}

static void settle(struct world *world, unsigned rounds)
{
	for (unsigned round = 0; round < rounds; round++, world->now_usec += USEC_PER_SEC / 4)
		for (size_t i = 0; i < NODES; i++) {
			watch(world, &world->nodes[i], SIZE_MAX);
			advance(world, &world->nodes[i]);
			while (world->pending_count > 0)
				deliver(world, 0, false);
		}
}

static void happen(struct world *world)
{
	struct node *node = &world->nodes[roll(world, NODES)];
	const unsigned what = roll(world, 100);

	world->now_usec += roll(world, USEC_PER_SEC / 20);
	if (what < 30 && world->pending_count > 0) {
		for (unsigned i = 1 + roll(world, 4); i > 0 && world->pending_count > 0; i--)
			deliver(world, roll(world, world->pending_count), roll(world, 10) == 0);
	} else if (what < 60) {
		watch(world, node, 1 + roll(world, 8));
		advance(world, node);
	} else if (what < 70) {
		node->demand.waiting += node->demand.waiting < 3;
		serve(world, node);
	} else if (what < 97) {
		world->holders[roll(world, CHUNK_SIZE)] = NULL;
	} else if (what < 98) {
		blocks_doubt(&node->blocks);
	} else {
		if (what == 99)
			json_free(&node->file);
		boot(world, node);
		serve(world, node);
		watch(world, node, SIZE_MAX);
	}
}

static void test_no_order_of_events_gives_an_address_twice_or_leaks_a_block(void **state)
{
	(void)state;
	for (unsigned short seed = 1; seed <= 40; seed++) {
		CLEANUP(world_clear) struct world world;

		world_init(&world, seed, "{\"subnet\":\"192.0.2.0/26\"}");
		for (unsigned i = 0; i < 1500; i++)
			happen(&world);
		assert_true(world.history_count > 20);
		for (size_t i = 0; i < NODES; i++)
			world.nodes[i].demand.spare = world.nodes[i].demand.waiting = 0;
		memset(world.holders, 0, sizeof(world.holders));
		settle(&world, 12);
		for (size_t i = 0; i < NODES; i++)
			assert_int_equal(world.nodes[i].blocks.lease_count, 0);

		world.nodes[NODES - 1].demand.waiting = SIZE;
		settle(&world, 12);
		for (size_t i = FIRST; i < FIRST + SIZE; i++)
			assert_ptr_equal(world.holders[i], &world.nodes[NODES - 1]);
	}
}

static void test_spares_leave_a_quarter_and_go_back_when_the_range_is_tight(void **state)
{
	CLEANUP(world_clear) struct world world;
	const struct range *range = &world.nodes[0].demand.range;
	size_t quiet;

	(void)state;
	world_init(&world, 1, "{\"subnet\":\"192.0.2.0/26\"}");
	for (size_t i = 0; i < NODES; i++) {
		world.nodes[i].demand.block_size = 0;
		world.nodes[i].demand.spare = 20;
	}
	settle(&world, 4);
	assert_int_equal(block_plan_unclaimed(&world.nodes[0].blocks, range), SIZE / 4);
	quiet = world.history_count;
	settle(&world, 20);
	assert_int_equal(world.history_count, quiet);

	world.nodes[NODES - 1].demand.waiting = SIZE;
	settle(&world, 12);
	assert_int_equal(world.nodes[NODES - 1].demand.waiting, 0);
}

static void test_only_the_blocks_beyond_the_spares_go_back(void **state)
{
	CLEANUP(world_clear) struct world world;
	struct node *node = &world.nodes[0];
	size_t claims;

	(void)state;
	world_init(&world, 1, "{\"subnet\":\"192.0.2.0/26\"}");
	for (size_t i = 0; i < NODES; i++)
		world.nodes[i].demand.spare = i == 0 ? 20 : 0;
	settle(&world, 4);
	claims = world.history_count;
	node->demand.spare = 5;
	settle(&world, 8);
	assert_int_equal(node->blocks.lease_count, 5);
	assert_int_equal(world.history_count - claims, 15);
}

static void test_blocks_shrink_as_the_range_fills(void **state)
{
	static const struct {
		const char *ipam;
		unsigned size;
	} cases[] = { { "{\"subnet\":\"198.18.0.0/16\"}", 64 },
		      { "{\"subnet\":\"198.18.0.0/20\"}", 8 },
		      { "{\"subnet\":\"198.18.0.0/24\"}", 1 } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(builtin_clear) struct builtin builtin = { 0 };
		CLEANUP(blocks_clear) struct blocks blocks = { 0 };
		struct demand demand = { .waiting = 1 };
		size_t single = 0;

		assert_int_equal(builtin_parse(cases[i].ipam, &builtin, NULL), 0);
		demand.range = builtin.ranges[0];
		assert_int_equal(block_plan(&blocks, &demand, 1, 1), 0);
		assert_int_equal(chunk_count(chunk_of_block(&blocks.own[0].prefix).bits),
				 cases[i].size);
		demand.waiting = (uint32_t)demand.range.size;
		assert_int_equal(block_plan(&blocks, &demand, 1, 1), 0);
		assert_int_equal(block_plan_unclaimed(&blocks, &demand.range), 0);
		for (size_t j = 0; j < blocks.own_count; j++)
			single += blocks.own[j].prefix.length == 32;
		assert_true(single >= 253);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_order_of_events_gives_an_address_twice_or_leaks_a_block),
		cmocka_unit_test(test_spares_leave_a_quarter_and_go_back_when_the_range_is_tight),
		cmocka_unit_test(test_only_the_blocks_beyond_the_spares_go_back),
		cmocka_unit_test(test_blocks_shrink_as_the_range_fills),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
