/* SPDX-License-Identifier: Apache-2.0 */
#include <sys/param.h>

#include "base/log.h"
#include "base/workers.h"
#include "core/workload.h"
#include "sources/deviceplugin/slots.h"
#include "sources/deviceplugin/slots_source.h"
#include "sources/deviceplugin/slots_state.h"

/* Finding out what a workload holds, before its devices are chosen. */

#define PATIENCE_MAX_USEC (10 * USEC_PER_SEC)
#define ASK_AGAIN_USEC (250 * USEC_PER_MSEC)
#define PLACES_MAX 64U

struct search {
	struct job job;
	struct core *core;
	struct claim *claim; /* NULL: nobody waits for it any more */
	const char *root;
	struct strv ids;
	struct pci_place *places;
};

static void search_free(struct search **search)
{
	if (!*search)
		return;
	strv_clear(&(*search)->ids);
	free((*search)->places);
	pointer_free(search);
}

static void search_run(struct job *job)
{
	const struct search *search = (struct search *)job;

	for (size_t i = 0; i < search->ids.count; i++)
		search->places[i] = pci_place_of_device_id(search->root, search->ids.items[i]);
}

static void search_done(struct job *job)
{
	CLEANUP(search_free) struct search *search = (struct search *)job;

	if (!search->claim)
		return;
	search->claim->search = NULL;
	search->claim->places = TAKE_PTR(search->places);
	search->claim->place_count = search->ids.count;
	core_schedule(search->core);
}

/* Nearness is only a preference, so without memory there is no search. */
static void search_start(struct workload *workload, const struct strv *ids)
{
	CLEANUP(search_free) struct search *search = malloc(sizeof(*search));
	const struct strv first = { ids->items, MIN(ids->count, PLACES_MAX) };

	workload->claim->searched = true;
	if (!search)
		return;
	*search = (struct search){
		.job = { .run = search_run, .done = search_done },
		.core = workload->core,
		.claim = workload->claim,
		.root = workload->core->slots->root,
		.places = calloc(first.count, sizeof(*search->places)),
	};
	if (!search->places || strv_add_all(&search->ids, &first) < 0)
		return;
	workload->claim->search = TAKE_PTR(search);
	workers_submit(workload->core->workers, &workload->claim->search->job);
}

/* What matches no policy, or is refused anyway, is never held up. */
static bool wants_devices(const struct workload *workload)
{
	const struct subject subject = { .namespace = workload->owner.namespace,
					 .labels = &workload->labels,
					 .annotations = &workload->annotations };
	CLEANUP(plan_clear) struct plan plan = { 0 };

	return !workload->unsupported &&
	       plan_match(workload->core->config, &subject, NULL, &plan, NULL) == 0 &&
	       plan.count > 0;
}

static int claim_start(struct workload *workload)
{
	const struct core *core = workload->core;
	struct claim *claim = calloc(1, sizeof(*claim));

	if (!claim)
		return -ENOMEM;
	claim->asked_usec = clock_now_usec();
	claim->deadline_usec =
		claim->asked_usec + MIN(core->config->attach_timeout_usec / 2, PATIENCE_MAX_USEC);
	workload->claim = claim;
	slots_want_list(core);
	return 0;
}

/* Returns whether an answer will do, and else leaves the reason in the claim. */
static bool take_answer(struct workload *workload)
{
	const struct slots *slots = workload->core->slots;
	const bool is_pod = workload->owner.source == SOURCE_NRI;
	struct claim *claim = workload->claim;

	if (slots && slots->listed_usec >= claim->asked_usec) {
		claim->doubt.message[0] = '\0';
		if (is_pod && !slots_live_holder(workload->core, workload))
			return error_set(&claim->doubt, false,
					 "the kubelet's pod-resources API does not list the pod");
		return true;
	}
	/* Any other workload only has to keep clear of the pods, and the books may do for that. */
	if (slots && slots->failed_usec >= claim->asked_usec)
		return error_set(&claim->doubt, !is_pod,
				 "the kubelet's pod-resources API does not answer: %.512s",
				 slots->failure.message);
	if (!claim->doubt.message[0])
		error_write(&claim->doubt, 0,
			    "the kubelet's pod-resources API did not answer in time");
	return false;
}

static void ask_again(struct workload *workload)
{
	struct core *core = workload->core;
	const struct slots *slots = core->slots;
	struct claim *claim = workload->claim;

	if (!slots || MAX(slots->listed_usec, slots->failed_usec) < claim->asked_usec ||
	    !core_is_due(core, claim->asked_usec + ASK_AGAIN_USEC))
		return;
	claim->asked_usec = clock_now_usec();
	slots_want_list(core);
}

static void give_up(struct workload *workload)
{
	struct claim *claim = workload->claim;

	log_about(LOG_WARNING, owner_title(&workload->owner).text, NULL,
		  "%s; going by what it said last", claim->doubt.message);
	if (slots_live_holder(workload->core, workload))
		claim->doubt.message[0] = '\0';
}

bool slots_are_known(struct workload *workload)
{
	const struct holder *holder;
	struct claim *claim;
	bool overdue;

	if (!workload->core->config->kubelet_dir)
		return true;
	if (!workload->claim && (!wants_devices(workload) || claim_start(workload) < 0))
		return true;
	claim = workload->claim;
	if (claim->settled)
		return true;
	overdue = core_is_due(workload->core, claim->deadline_usec);
	if (!take_answer(workload)) {
		if (!overdue) {
			ask_again(workload);
			return false;
		}
		give_up(workload);
	}
	holder = slots_live_holder(workload->core, workload);
	if (holder && holder->device_ids.count && !claim->searched && !overdue)
		search_start(workload, &holder->device_ids);
	claim->settled = !claim->search || overdue;
	return claim->settled;
}

bool slots_are_awaited(const struct core *core, enum source source, const char *id)
{
	const struct workload *workload = workload_find(core, source, id);

	return workload && workload->phase == WORKLOAD_PLANNING && workload->claim &&
	       !workload->claim->settled;
}

void slots_forget(struct workload *workload)
{
	struct claim *claim = workload->claim;

	if (!claim)
		return;
	if (claim->search)
		claim->search->claim = NULL;
	free(claim->places);
	pointer_free(&workload->claim);
}
