/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/slots.h"

#include <sys/param.h>

#include "base/text.h"
#include "core/availability.h"
#include "core/cordon.h"
#include "core/workload.h"
#include "sources/deviceplugin/known.h"
#include "sources/deviceplugin/slots_source.h"
#include "sources/deviceplugin/slots_state.h"
#include "sources/deviceplugin/usage.h"
#include "core/device.h"

/* Time for the kubelet to admit a pod, or to fail to. */
#define KEEP_GRANTS_USEC (10 * USEC_PER_SEC)
#define FIRST_LIST_USEC USEC_PER_SEC
/* Time for a kubelet that starts to get its pods from the API server. */
#define KEEP_KNOWN_USEC (120 * USEC_PER_SEC)

static bool is_configured(const struct config *config)
{
	return config->kubelet_dir;
}

static void on_changed(void *userdata)
{
	const struct slots *slots = userdata;

	slots->source->changed(slots->source->userdata);
}

static const struct allocator_ops ops = {
	.name = "sources.kubelet",
	.peer = "the kubelet's pod-resources API",
	.is_configured = is_configured,
	.ready = slots_ready,
	.constrain = slots_constrain,
	.withhold = slots_withhold,
	.forget = slots_forget,
	.changed = on_changed,
};

int slots_new(struct core *core, const struct slots_source *source, struct slots **ret)
{
	struct slots *slots = malloc(sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	*slots = (struct slots){
		.core = core,
		.allocator = { .ops = &ops, .userdata = slots },
		.source = source,
		.root = "",
		.attached_usec = clock_now_usec(),
	};
	allocator_add(core, &slots->allocator);
	*ret = slots;
	return 0;
}

void slots_free(struct slots **pointer)
{
	struct slots *slots = TAKE_PTR(*pointer);

	if (!slots)
		return;
	allocator_remove(slots->core, &slots->allocator);
	while (slots->claim_count > 0)
		slots_forget(slots, slots->claims[0]->owner);
	free(slots->claims);
	books_clear(&slots->books);
	offers_clear(&slots->known);
	free(slots);
}

void slots_want_list(const struct slots *slots)
{
	slots->source->list_wanted(slots->source->userdata);
}

void slots_listed(struct slots *slots, struct books *list, bool partial, uint64_t asked_usec)
{
	const struct books_update update = {
		.asked_usec = asked_usec,
		.now_usec = clock_now_usec(),
		.keep_gone_usec = KEEP_GONE_USEC,
		.keep_grants_usec = KEEP_GRANTS_USEC,
		.partial = partial,
	};

	slots->listed_usec = asked_usec;
	/* The kubelet has its pods, and is admitting them. */
	if (books_hold_known(list, &slots->known))
		slots->known_until_usec =
			MIN(slots->known_until_usec, update.now_usec + KEEP_GRANTS_USEC);
	if (books_update(&slots->books, list, &update))
		workloads_retry(slots->core, true);
	core_schedule(slots->core);
}

void slots_list_failed(struct slots *slots, const char *why, uint64_t asked_usec)
{
	if (!slots->failed_usec || slots->claim_count)
		core_schedule(slots->core);
	slots->failed_usec = asked_usec;
	TEXT_COPY(slots->failure.message, why);
}

void slots_kubelet_started(struct slots *slots, struct offers *known, uint64_t age_usec)
{
	offers_clear(&slots->known);
	slots->known = *known;
	*known = (struct offers){ 0 };
	slots->known_until_usec =
		clock_now_usec() + KEEP_KNOWN_USEC - MIN(age_usec, KEEP_KNOWN_USEC);
}

/* A cordon can be newer than the kubelet's checkpoint, whose units name no devices. */
static void forget_cordoned(struct slots *slots)
{
	const struct core *core = slots->core;

	for (size_t i = 0; slots->known.count && i < core->config->pool_count; i++)
		if (cordon_touches_pool(core, &core->config->pools[i]))
			known_keep_held(&slots->known, &core->config->pools[i]);
}

int slots_offer(struct slots *slots, struct offers *ret)
{
	CLEANUP(offers_clear) struct offers offers = { 0 };
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	CLEANUP(balance_clear) struct balance balance = { 0 };
	struct core *core = slots->core;
	int r;

	if (!slots->listed_usec && !slots->failed_usec &&
	    !core_is_due(core, slots->attached_usec + FIRST_LIST_USEC))
		return -EAGAIN;
	if (slots->known.count && core_is_due(core, slots->known_until_usec))
		offers_clear(&slots->known);
	forget_cordoned(slots);
	r = candidates_list(core, &candidates);
	if (r == 0)
		r = slots_take_stock(slots, &candidates, true, &balance);
	if (r == 0)
		r = offers_make(&balance, &offers);
	if (r == 0)
		r = offers_add_known(&offers, &slots->known);
	if (r < 0)
		return r;
	*ret = offers;
	offers = (struct offers){ 0 };
	return 0;
}

int slots_grant(struct slots *slots, const char *resource, const struct unit *units, size_t count,
		struct error *error)
{
	CLEANUP(offers_clear) struct offers offers = { 0 };
	const struct offer *offer;
	const int r = slots_offer(slots, &offers);

	if (r < 0)
		return error_errno(error, r, "cannot count what is left of %s", resource);
	offer = offers_find(&offers, resource);
	if (!offer || !offer_covers(offer, units, count))
		return error_set(error, -ENOSPC, "this node no longer has %zu of %s to give", count,
				 resource);
	if (books_grant(&slots->books, resource, units, count, clock_now_usec()) < 0)
		return error_no_memory(error);
	slots_want_list(slots);
	core_schedule(slots->core);
	return 0;
}
