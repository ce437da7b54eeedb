/* SPDX-License-Identifier: Apache-2.0 */
#include <sys/param.h>

#include "base/array.h"
#include "base/log.h"
#include "base/jobs.h"
#include "core/workload.h"
#include "sources/deviceplugin/slots.h"
#include "sources/deviceplugin/slots_source.h"
#include "sources/deviceplugin/slots_state.h"

/* Finding out what a workload holds, before its devices are chosen. */

#define PATIENCE_MAX_USEC (10 * USEC_PER_SEC)
#define ASK_AGAIN_USEC (250 * USEC_PER_MSEC)
#define PLACES_MAX 64U

struct search {
	struct claim *claim; /* NULL: nobody waits for it any more */
	const char *root;
	struct strv ids;
	struct pci_place *places;
};

static void search_clear(void *data)
{
	struct search *search = data;

	strv_clear(&search->ids);
	free(search->places);
}

static int search_run(void *data, struct error *error)
{
	const struct search *search = data;

	(void)error;
	for (size_t i = 0; i < search->ids.count; i++)
		search->places[i] = pci_place_of_device_id(search->root, search->ids.items[i]);
	return 0;
}

static void search_done(void *data, int result, struct error *error)
{
	struct search *search = data;

	(void)result;
	(void)error;
	if (!search->claim)
		return;
	search->claim->search = NULL;
	search->claim->places = TAKE_PTR(search->places);
	search->claim->place_count = search->ids.count;
}

static const struct job_type search_job = {
	.size = sizeof(struct search),
	.limit = 8,
	.run = search_run,
	.done = search_done,
	.clear = search_clear,
};

/* Nearness is only a preference, so without memory there is no search. */
static void search_start(const struct slots *slots, struct claim *claim, const struct strv *ids)
{
	const struct strv first = { ids->items, MIN(ids->count, PLACES_MAX) };
	struct search search = {
		.claim = claim,
		.root = slots->root,
		.places = calloc(first.count, sizeof(*search.places)),
	};

	claim->searched = true;
	if (!search.places || strv_add_all(&search.ids, &first) < 0)
		search_clear(&search);
	else
		claim->search = job_start(slots->core->jobs, &search_job, NULL, &search);
}

struct claim *slots_claim(const struct slots *slots, const struct owner *owner)
{
	for (size_t i = 0; i < slots->claim_count; i++)
		if (slots->claims[i]->owner == owner)
			return slots->claims[i];
	return NULL;
}

static struct claim *claim_start(struct slots *slots, const struct owner *owner)
{
	CLEANUP(pointer_free) struct claim *claim = calloc(1, sizeof(*claim));

	if (!claim || !ARRAY_ADD(slots->claims, slots->claim_count))
		return NULL;
	claim->owner = owner;
	claim->asked_usec = clock_now_usec();
	claim->deadline_usec = claim->asked_usec +
			       MIN(slots->core->config->attach_timeout_usec / 2, PATIENCE_MAX_USEC);
	slots_want_list(slots);
	return slots->claims[slots->claim_count - 1] = TAKE_PTR(claim);
}

/* Returns whether an answer will do, and else leaves the reason in the claim. */
static bool take_answer(const struct slots *slots, struct claim *claim)
{
	const bool is_pod = claim->owner->is_pod;

	if (slots->listed_usec >= claim->asked_usec) {
		claim->doubt.message[0] = '\0';
		if (is_pod && !slots_live_holder(slots, claim->owner))
			return error_set(&claim->doubt, false,
					 "the kubelet's pod-resources API does not list the pod");
		return true;
	}
	/* Any other workload only has to keep clear of the pods, and the books may do for that. */
	if (slots->failed_usec >= claim->asked_usec)
		return error_set(&claim->doubt, !is_pod,
				 "the kubelet's pod-resources API does not answer: %.512s",
				 slots->failure.message);
	if (!claim->doubt.message[0])
		error_write(&claim->doubt, 0,
			    "the kubelet's pod-resources API did not answer in time");
	return false;
}

static void ask_again(const struct slots *slots, struct claim *claim)
{

	if (MAX(slots->listed_usec, slots->failed_usec) < claim->asked_usec ||
	    !core_is_due(slots->core, claim->asked_usec + ASK_AGAIN_USEC))
		return;
	claim->asked_usec = clock_now_usec();
	slots_want_list(slots);
}

static void give_up(const struct slots *slots, struct claim *claim)
{

	log_about(LOG_WARNING, owner_title(claim->owner).text, NULL,
		  "%s; going by what it said last", claim->doubt.message);
	if (slots_live_holder(slots, claim->owner))
		claim->doubt.message[0] = '\0';
}

bool slots_ready(void *userdata, const struct owner *owner)
{
	struct slots *slots = userdata;
	struct claim *claim = slots_claim(slots, owner) ?: claim_start(slots, owner);
	const struct holder *holder;
	bool overdue;

	if (!claim || claim->settled)
		return true;
	overdue = core_is_due(slots->core, claim->deadline_usec);
	if (!take_answer(slots, claim)) {
		if (!overdue) {
			ask_again(slots, claim);
			return false;
		}
		give_up(slots, claim);
	}
	holder = slots_live_holder(slots, claim->owner);
	if (holder && holder->device_ids.count && !claim->searched && !overdue)
		search_start(slots, claim, &holder->device_ids);
	claim->settled = !claim->search || overdue;
	return claim->settled;
}

void slots_forget(void *userdata, const struct owner *owner)
{
	struct slots *slots = userdata;

	for (size_t i = slots->claim_count; i-- > 0;) {
		struct claim *claim = slots->claims[i];

		if (claim->owner != owner)
			continue;
		if (claim->search)
			claim->search->claim = NULL;
		free(claim->places);
		free(claim);
		ARRAY_REMOVE(slots->claims, slots->claim_count, i);
	}
}
