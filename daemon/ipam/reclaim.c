/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/reclaim.h"

#include "api/api.h"
#include "base/log.h"
#include "base/text.h"

struct missing_node {
	char name[BLOCK_HOLDER_SIZE];
	uint64_t since_usec;
};

static void on_reply(void *userdata, const struct api_reply *reply)
{
	struct reclaim *reclaim = userdata;

	reclaim->result = reply->result;
	api_call_free(&reclaim->call);
	reclaim->answered(reclaim->userdata);
}

/* By name, starting after this node and going round. */
static int ring_order(const char *own, const char *a, const char *b)
{
	return (strcmp(a, own) <= 0) - (strcmp(b, own) <= 0) ?: strcmp(a, b);
}

static const char *next_holder(const struct reclaim *reclaim, const struct blocks *blocks)
{
	const char *own = api_node_name(reclaim->api), *next = NULL;

	for (size_t i = 0; i < blocks->lease_count; i++) {
		const char *holder = blocks->leases[i].holder;

		if (!blocks->leases[i].own && holder[0] &&
		    (!reclaim->asked[0] || ring_order(own, holder, reclaim->asked) > 0) &&
		    (!next || ring_order(own, holder, next) < 0))
			next = holder;
	}
	return next;
}

static uint64_t last_change_usec(const struct blocks *blocks, const char *holder)
{
	uint64_t last_usec = 0;

	for (size_t i = 0; i < blocks->lease_count; i++)
		if (text_equal(blocks->leases[i].holder, holder) &&
		    blocks->leases[i].changed_usec > last_usec)
			last_usec = blocks->leases[i].changed_usec;
	return last_usec;
}

/* A node that has written a Lease since is alive, and the wait begins again. */
static void forget_outdated(struct reclaim *reclaim, const struct blocks *blocks)
{
	for (size_t i = reclaim->missing_count; i-- > 0;) {
		const struct missing_node *node = &reclaim->missing[i];
		const uint64_t changed_usec = last_change_usec(blocks, node->name);

		if (changed_usec == 0 || changed_usec > node->since_usec ||
		    (reclaim->result == 0 && text_equal(node->name, reclaim->asked)))
			ARRAY_REMOVE(reclaim->missing, reclaim->missing_count, i);
	}
}

static void note_missing(struct reclaim *reclaim, struct blocks *blocks, uint64_t now_usec)
{
	struct missing_node *node = NULL;

	for (size_t i = 0; i < reclaim->missing_count; i++)
		if (text_equal(reclaim->missing[i].name, reclaim->asked))
			node = &reclaim->missing[i];
	if (!node) {
		node = ARRAY_ADD(reclaim->missing, reclaim->missing_count);
		if (node) {
			TEXT_COPY(node->name, reclaim->asked);
			node->since_usec = now_usec;
		}
		return;
	}
	if (reclaim->asked_usec < node->since_usec + blocks->reclaim_usec)
		return;
	log_info("taking back the address blocks of the deleted node %s", node->name);
	for (size_t i = 0; i < blocks->lease_count; i++)
		blocks->leases[i].abandoned |=
			!blocks->leases[i].own && text_equal(blocks->leases[i].holder, node->name);
}

static void spare_all(struct blocks *blocks)
{
	for (size_t i = 0; i < blocks->lease_count; i++)
		blocks->leases[i].abandoned = false;
}

/* Returns whether the round goes on. */
static bool take_answer(struct reclaim *reclaim, struct blocks *blocks, uint64_t now_usec)
{
	const int r = reclaim->result;

	if (r == 0 || r == -ENOENT)
		reclaim->heard_usec = reclaim->asked_usec;
	forget_outdated(reclaim, blocks);
	if (r == -ENOENT)
		note_missing(reclaim, blocks, now_usec);
	/* -EINVAL: no Node can have that name, so somebody keeps the block back on purpose. */
	return r == -ENOENT || r == -EINVAL || (r == 0 && reclaim->asks_all);
}

static void ask(struct reclaim *reclaim, const char *name, uint64_t now_usec)
{
	const struct api_request request = {
		.verb = API_GET,
		.target = { &api_nodes, .name = name, .metadata_only = true },
		.callback = on_reply,
		.userdata = reclaim,
	};

	TEXT_COPY(reclaim->asked, name);
	reclaim->asked_usec = now_usec;
	reclaim->result = api_send(reclaim->api, &request, &reclaim->call);
}

void reclaim_advance(struct reclaim *reclaim, struct blocks *blocks, uint64_t now_usec)
{
	const uint64_t period_usec = blocks->reclaim_usec / 2;

	if (!reclaim->due_usec)
		reclaim->due_usec = now_usec + 1 + blocks_random(blocks, period_usec);
	if (!reclaim->asked[0] && reclaim->due_usec <= now_usec) {
		reclaim->asks_all = TAKE_STRUCT(reclaim->short_of_addresses);
		spare_all(blocks);
		/* Alone, it asks for itself, to know that it is not cut off. */
		ask(reclaim, next_holder(reclaim, blocks) ?: api_node_name(reclaim->api), now_usec);
	}
	while (reclaim->asked[0] && !reclaim->call) {
		const char *next = take_answer(reclaim, blocks, now_usec)
					   ? next_holder(reclaim, blocks)
					   : NULL;

		if (next) {
			ask(reclaim, next, now_usec);
		} else {
			reclaim->asked[0] = '\0';
			reclaim->due_usec = now_usec + period_usec;
		}
	}
}

void reclaim_clear(struct reclaim *reclaim, struct blocks *blocks)
{
	spare_all(blocks);
	api_call_free(&reclaim->call);
	free(reclaim->missing);
	*reclaim = (struct reclaim){ .api = reclaim->api,
				     .answered = reclaim->answered,
				     .userdata = reclaim->userdata };
}
