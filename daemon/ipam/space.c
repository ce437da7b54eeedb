/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/space.h"

#include <sys/random.h>

#include "api/api.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/jobs.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "ipam/block_file.h"
#include "ipam/block_lease.h"
#include "ipam/block_plan.h"
#include "ipam/builtin.h"
#include "ipam/space_state.h"

/* Other nodes' changes gather for this long, unless this node waits for something. */
#define GATHER_USEC (250 * USEC_PER_MSEC)
#define RETRY_USEC (10 * USEC_PER_SEC)

static void wake(void *userdata)
{
	const struct space *space = userdata;

	space->owner.wake(space->owner.userdata, 0);
}

static void wake_at(const struct space *space, uint64_t due_usec, uint64_t now_usec)
{
	if (due_usec > now_usec)
		space->owner.wake(space->owner.userdata, due_usec - now_usec);
}

/* Returns whether it bears on this node's blocks. */
static bool take_event(struct space *space, enum api_change change, const struct json *object)
{
	struct block_lease lease = { 0 };
	const int r =
		block_lease_parse(object, space->name, api_node_name(space->owner.api), &lease);
	const bool own = r == 0 && (lease.own || blocks_covering(&space->blocks, &lease.prefix.ip));

	if (r == 0 && change == API_DELETED)
		blocks_delete_lease(&space->blocks, &lease.prefix);
	else if (r == -ENOMEM ||
		 (r == 0 && blocks_put_lease(&space->blocks, &lease, clock_now_usec()) < 0))
		space->view_broken = true;
	free(lease.holder);
	return own;
}

static void on_change(void *userdata, enum api_change change, const struct json *object)
{
	struct space *space = userdata;
	bool urgent = true;

	if (change == API_LIST_BEGIN) {
		space->listing = true;
		space->view_broken = false;
		blocks_begin_list(&space->blocks);
	} else if (change == API_LIST_END) {
		space->listing = false;
		space->listed_usec = clock_now_usec();
		blocks_end_list(&space->blocks);
	} else if (object) {
		urgent = take_event(space, change, object) || space->waited_for;
	}
	space->owner.wake(space->owner.userdata, urgent ? 0 : GATHER_USEC);
}

static void stop_watching(struct space *space)
{
	api_watch_free(&space->watch);
	block_writer_clear(&space->writer);
	reclaim_clear(&space->reclaim, &space->blocks);
	blocks_begin_list(&space->blocks);
	blocks_end_list(&space->blocks);
	space->listing = false;
}

static void follow_client(struct space *space)
{
	struct api *api = space->owner.api;
	char selector[sizeof(BLOCK_SPACE_LABEL) + ADDRESS_SPACE_SIZE];
	const struct api_target target = { &api_leases, api_namespace(api),
					   .label_selector = selector };

	if (space->watch && !(api_is_on(api) && text_equal(space->namespace, target.namespace)))
		stop_watching(space);
	if (space->watch || !api_is_on(api))
		return;
	space->shared = true;
	space->blocks.generation++;
	TEXT_FORMAT(selector, BLOCK_SPACE_LABEL "=%s", space->name);
	if (text_replace(&space->namespace, target.namespace) == 0)
		api_watch_new(api, &target, on_change, space, &space->watch);
}

/* A Node that has been away may be losing its blocks. Writing their Leases again stops that. */
static void follow_node(struct space *space)
{
	const struct api_node *node = api_node(space->owner.api);

	if (node->state == API_NODE_UNKNOWN)
		return;
	space->blocks.node_absent = node->state == API_NODE_ABSENT;
	if (text_equal(space->node_uid, node->uid))
		return;
	blocks_doubt(&space->blocks);
	TEXT_COPY(space->node_uid, node->uid);
}

int space_new(const struct space_owner *owner, const char *name, struct space **ret)
{
	CLEANUP(space_free) struct space *space = calloc(1, sizeof(*space));
	struct error error;
	int r;

	if (!space)
		return -ENOMEM;
	space->owner = *owner;
	TEXT_COPY(space->name, name);
	space->blocks.reclaim_usec = BUILTIN_RECLAIM_USEC;
	space->writer = (struct block_writer){ owner->api, space->name, wake, .userdata = space };
	space->reclaim = (struct reclaim){ owner->api, wake, .userdata = space };
	if (getrandom(space->blocks.random, sizeof(space->blocks.random), GRND_INSECURE) < 0)
		return -errno;
	r = block_file_path(owner->state_dir, name, &space->path)
		    ?: api_listen(owner->api, wake, space, &space->listener);
	if (r < 0)
		return r;
	r = block_file_load(space->path, api_node_name(owner->api), &space->blocks, space->node_uid,
			    &error);
	space->shared = r != -ENOENT;
	if (r < 0 && r != -ENOENT)
		log_warning("going by the API alone for %s: %s", space->path, error.message);
	follow_client(space);
	*ret = TAKE_PTR(space);
	return 0;
}

void space_free(struct space **pointer)
{
	CLEANUP(pointer_free) struct space *space = TAKE_PTR(*pointer);

	if (!space)
		return;
	stop_watching(space);
	api_listener_free(&space->listener);
	blocks_clear(&space->blocks);
	free(space->avoided);
	free(space->namespace);
	free(space->path);
}

const char *space_name(const struct space *space)
{
	return space->name;
}

struct store_job {
	struct space *space; /* the worker reads its path, which never changes */
	struct json *json;
	uint64_t generation;
};

static int store_run(void *data, struct error *error)
{
	const struct store_job *job = data;

	return block_file_save(job->space->path, job->json, error);
}

static void store_done(void *data, int result, struct error *error)
{
	const struct store_job *job = data;
	struct space *space = job->space;

	space->storing = false;
	space->store_again_usec = result == 0 ? 0 : clock_now_usec() + RETRY_USEC;
	if (result >= 0)
		space->stored_generation = job->generation;
	if (result != 0 && log_allowed(&space->store_logged_usec))
		log_warning("a restart would need the API to give addresses: %s", error->message);
	wake(space);
}

static void store_clear(void *data)
{
	json_free(&((struct store_job *)data)->json);
}

static void store(struct space *space, uint64_t now_usec)
{
	static const struct job_type type = { sizeof(struct store_job), 0, store_run, store_done,
					      store_clear };
	struct store_job job = { .space = space, .generation = space->blocks.generation };

	wake_at(space, space->store_again_usec, now_usec);
	if (space->storing ||
	    (space->store_again_usec ? space->store_again_usec > now_usec
				     : space->stored_generation == job.generation))
		return;
	job.json = block_file_to_json(&space->blocks, api_node_name(space->owner.api),
				      space->node_uid);
	space->storing = job_start(space->owner.jobs, &type, NULL, &job);
}

static int expire_avoided(struct space *space, uint64_t now_usec)
{
	int r = 0;

	space->blocks.avoided.count = 0;
	for (size_t i = space->avoided_count; r == 0 && i-- > 0;) {
		wake_at(space, space->avoided[i].until_usec, now_usec);
		if (space->avoided[i].until_usec > now_usec)
			r = ip_set_add(&space->blocks.avoided, chunk_of_ip(&space->avoided[i].ip));
		else
			ARRAY_REMOVE(space->avoided, space->avoided_count, i);
	}
	return r;
}

static void take_needs(struct space *space, struct space_needs *needs)
{
	struct blocks *blocks = &space->blocks;

	freed_note(&space->freed, &blocks->used, &needs->used);
	ip_set_clear(&blocks->used);
	ip_set_clear(&blocks->requested);
	blocks->used = TAKE_STRUCT(needs->used);
	blocks->requested = TAKE_STRUCT(needs->requested);
	if (needs->reclaim_usec && needs->reclaim_usec != blocks->reclaim_usec) {
		blocks->reclaim_usec = needs->reclaim_usec;
		space->reclaim.due_usec = 0;
	}
	space->wanted = needs->demand_count > 0;
	space->waited_for = blocks->requested.count > 0;
	for (size_t i = 0; i < needs->demand_count; i++)
		space->waited_for |= needs->demands[i].waiting > 0;
}

static void keep_blocks(struct space *space, const struct space_needs *needs, uint64_t now_usec)
{
	struct blocks *blocks = &space->blocks;

	/* What the Leases say counts at once, but nothing is written before the Node is known. */
	space->view_broken = blocks_observe(blocks, now_usec) < 0;
	if (space->view_broken || api_node(space->owner.api)->state == API_NODE_UNKNOWN)
		return;
	space->view_broken = block_plan(blocks, needs->demands, needs->demand_count, now_usec) < 0;
	if (space->view_broken)
		return;
	if (!blocks->node_absent)
		reclaim_advance(&space->reclaim, blocks, now_usec);
	if (block_writer_advance(&space->writer, blocks,
				 space->stored_generation == blocks->generation, now_usec))
		api_watch_restart(space->watch);
	wake_at(space, blocks->due_usec, now_usec);
	wake_at(space, space->writer.due_usec, now_usec);
	wake_at(space, space->reclaim.due_usec, now_usec);
}

void space_advance(struct space *space, struct space_needs *needs)
{
	const uint64_t now_usec = clock_now_usec();

	take_needs(space, needs);
	expire_avoided(space, now_usec);
	follow_client(space);
	follow_node(space);
	if (space_is_current(space))
		keep_blocks(space, needs, now_usec);
	if (space->view_broken && space->watch && !space->listing)
		api_watch_restart(space->watch);
	if (space->shared)
		store(space, now_usec);
}

void space_reconsider(struct space *space)
{
	if (api_is_on(space->owner.api) || space->storing || file_exists("%s", space->path))
		return;
	space->shared = false;
	space->blocks.own_count = 0;
}

bool space_retire(struct space *space)
{
	const struct blocks *blocks = &space->blocks;

	if (space->wanted || space->waited_for || space->storing || blocks->used.count > 0)
		return false;
	return !space->shared ||
	       (space_is_current(space) && blocks->own_count == 0 && space->writer.count == 0 &&
		space->reclaim.due_usec && file_remove(space->path) == 0);
}
