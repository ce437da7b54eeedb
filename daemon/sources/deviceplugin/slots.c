/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/slots.h"

#include <sys/param.h>

#include "base/text.h"
#include "core/cordon.h"
#include "core/reconcile.h"
#include "sources/deviceplugin/known.h"
#include "sources/deviceplugin/slots_source.h"
#include "sources/deviceplugin/slots_state.h"
#include "sources/deviceplugin/usage.h"
#include "core/workload.h"

/* Time for the kubelet to admit a pod, or to fail to. */
#define KEEP_GRANTS_USEC (10 * USEC_PER_SEC)
#define FIRST_LIST_USEC USEC_PER_SEC
/* Time for a kubelet that starts to get its pods from the API server. */
#define KEEP_KNOWN_USEC (120 * USEC_PER_SEC)

int slots_attach(struct core *core, const struct slots_source *source)
{
	slots_clear(core);
	core->slots = calloc(1, sizeof(*core->slots));
	if (!core->slots)
		return -ENOMEM;
	core->slots->source = source;
	core->slots->root = "";
	core->slots->attached_usec = clock_now_usec();
	return 0;
}

void slots_detach(struct core *core, const struct slots_source *source)
{
	if (core->slots && core->slots->source == source)
		slots_clear(core);
}

void slots_clear(struct core *core)
{
	if (!core->slots)
		return;
	books_clear(&core->slots->books);
	offers_clear(&core->slots->known);
	pointer_free(&core->slots);
}

void slots_want_list(const struct core *core)
{
	if (core->slots)
		core->slots->source->list_wanted(core->slots->source->userdata);
}

void slots_advance(struct core *core)
{
	for (size_t i = 0; i < core->workload_count; i++)
		if (core->workloads[i]->phase != WORKLOAD_PLANNING)
			slots_forget(core->workloads[i]);
	if (core->slots)
		core->slots->source->changed(core->slots->source->userdata);
}

void slots_listed(struct core *core, struct books *list, bool partial, uint64_t asked_usec)
{
	const struct books_update update = {
		.asked_usec = asked_usec,
		.now_usec = clock_now_usec(),
		.keep_gone_usec = KEEP_GONE_USEC,
		.keep_grants_usec = KEEP_GRANTS_USEC,
		.partial = partial,
	};

	core->slots->listed_usec = asked_usec;
	/* The kubelet has its pods, and is admitting them. */
	if (books_hold_known(list, &core->slots->known))
		core->slots->known_until_usec =
			MIN(core->slots->known_until_usec, update.now_usec + KEEP_GRANTS_USEC);
	if (books_update(&core->slots->books, list, &update))
		reconcile_retry_failed(core, true);
	core_schedule(core);
}

void slots_list_failed(struct core *core, const char *why, uint64_t asked_usec)
{
	if (!core->slots->failed_usec)
		core_schedule(core);
	core->slots->failed_usec = asked_usec;
	TEXT_COPY(core->slots->failure.message, why);
	for (size_t i = 0; i < core->workload_count; i++)
		if (core->workloads[i]->claim)
			core_schedule(core);
}

void slots_kubelet_started(struct core *core, struct offers *known, uint64_t age_usec)
{
	offers_clear(&core->slots->known);
	core->slots->known = *known;
	*known = (struct offers){ 0 };
	core->slots->known_until_usec =
		clock_now_usec() + KEEP_KNOWN_USEC - MIN(age_usec, KEEP_KNOWN_USEC);
}

/* A cordon can be newer than the kubelet's checkpoint, whose units name no devices. */
static void forget_cordoned(struct core *core)
{
	for (size_t i = 0; core->slots->known.count && i < core->config->pool_count; i++)
		if (cordon_touches_pool(core, &core->config->pools[i]))
			known_keep_held(&core->slots->known, &core->config->pools[i]);
}

int slots_offer(struct core *core, struct offers *ret)
{
	CLEANUP(offers_clear) struct offers offers = { 0 };
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	CLEANUP(balance_clear) struct balance balance = { 0 };
	struct slots *slots = core->slots;
	int r;

	if (!slots || (!slots->listed_usec && !slots->failed_usec &&
		       !core_is_due(core, slots->attached_usec + FIRST_LIST_USEC)))
		return -EAGAIN;
	if (slots->known.count && core_is_due(core, slots->known_until_usec))
		offers_clear(&slots->known);
	forget_cordoned(core);
	r = candidates_list(core, &candidates);
	if (r == 0)
		r = slots_take_stock(core, &candidates, true, &balance);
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

int slots_grant(struct core *core, const char *resource, const struct unit *units, size_t count,
		struct error *error)
{
	CLEANUP(offers_clear) struct offers offers = { 0 };
	const struct offer *offer;
	const int r = slots_offer(core, &offers);

	if (r < 0)
		return error_errno(error, r, "cannot count what is left of %s", resource);
	offer = offers_find(&offers, resource);
	if (!offer || !offer_covers(offer, units, count))
		return error_set(error, -ENOSPC, "this node no longer has %zu of %s to give", count,
				 resource);
	if (books_grant(&core->slots->books, resource, units, count, clock_now_usec()) < 0)
		return error_no_memory(error);
	slots_want_list(core);
	core_schedule(core);
	return 0;
}
