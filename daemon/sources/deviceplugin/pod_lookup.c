/* SPDX-License-Identifier: Apache-2.0 */
#include <sys/param.h>

#include "base/jobs.h"
#include "base/log.h"
#include "core/core.h"
#include "sources/deviceplugin/slots.h"

#define PATIENCE_MAX_USEC (10 * USEC_PER_SEC)
#define ASK_AGAIN_USEC (250 * USEC_PER_MSEC)
#define PLACES_MAX 64U

struct search {
	struct pod_lookup *lookup; /* NULL: nobody waits for it any more */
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
	if (!search->lookup)
		return;
	search->lookup->search = NULL;
	search->lookup->places = TAKE_PTR(search->places);
	search->lookup->place_count = search->ids.count;
}

static const struct job_type search_job = {
	.size = sizeof(struct search),
	.limit = 8,
	.run = search_run,
	.done = search_done,
	.clear = search_clear,
};

/* Nearness is only a preference, so without memory there is no search. */
static void search_start(const struct slots *slots, struct pod_lookup *lookup,
			 const struct strv *ids)
{
	const struct strv first = { ids->items, MIN(ids->count, PLACES_MAX) };
	struct search search = {
		.lookup = lookup,
		.root = slots->root,
		.places = calloc(first.count, sizeof(*search.places)),
	};

	lookup->searched = true;
	if (!search.places || strv_add_all(&search.ids, &first) < 0)
		search_clear(&search);
	else
		lookup->search = job_start(core_jobs(slots->core), &search_job, NULL, &search);
}

struct pod_lookup *slots_lookup(const struct slots *slots, const struct owner *owner)
{
	struct pod_lookup *lookup;

	LIST_FOREACH(lookup, &slots->lookups, link)
		if (lookup->owner == owner)
			return lookup;
	return NULL;
}

static struct pod_lookup *lookup_start(struct slots *slots, const struct owner *owner)
{
	struct pod_lookup *lookup = calloc(1, sizeof(*lookup));

	if (!lookup)
		return NULL;
	lookup->owner = owner;
	lookup->asked_usec = clock_now_usec();
	lookup->deadline_usec =
		lookup->asked_usec +
		MIN(view_config(slots->core)->attach_timeout_usec / 2, PATIENCE_MAX_USEC);
	slots->ask(slots->userdata);
	LIST_INSERT_HEAD(&slots->lookups, lookup, link);
	return lookup;
}

/* Returns whether an answer will do, and else leaves the reason in the lookup. */
static bool take_answer(const struct slots *slots, struct pod_lookup *lookup)
{
	const bool is_pod = lookup->owner->is_pod;

	if (slots->listed_usec >= lookup->asked_usec) {
		lookup->unknown.message[0] = '\0';
		if (is_pod && !slots_live_pod(slots, lookup->owner))
			return error_set(&lookup->unknown, false,
					 "the kubelet's pod-resources API does not list the pod");
		return true;
	}
	/* Any other workload only has to keep clear of the pods, and the last list may do for that.
	 */
	if (slots->failed_usec >= lookup->asked_usec)
		return error_set(&lookup->unknown, !is_pod,
				 "the kubelet's pod-resources API does not answer: %.512s",
				 slots->failure.message);
	if (!lookup->unknown.message[0])
		error_write(&lookup->unknown, 0,
			    "the kubelet's pod-resources API did not answer in time");
	return false;
}

static void ask_again(const struct slots *slots, struct pod_lookup *lookup)
{

	if (MAX(slots->listed_usec, slots->failed_usec) < lookup->asked_usec ||
	    !core_is_due(slots->core, lookup->asked_usec + ASK_AGAIN_USEC))
		return;
	lookup->asked_usec = clock_now_usec();
	slots->ask(slots->userdata);
}

static void give_up(const struct slots *slots, struct pod_lookup *lookup)
{

	log_about(LOG_WARNING, owner_title(lookup->owner).text, NULL,
		  "%s; going by what it said last", lookup->unknown.message);
	if (slots_live_pod(slots, lookup->owner))
		lookup->unknown.message[0] = '\0';
}

bool slots_ready(void *userdata, const struct owner *owner)
{
	struct slots *slots = userdata;
	struct pod_lookup *lookup = slots_lookup(slots, owner) ?: lookup_start(slots, owner);
	const struct pod *pod;
	bool overdue;

	if (!lookup || lookup->settled)
		return true;
	overdue = core_is_due(slots->core, lookup->deadline_usec);
	if (!take_answer(slots, lookup)) {
		if (!overdue) {
			ask_again(slots, lookup);
			return false;
		}
		give_up(slots, lookup);
	}
	pod = slots_live_pod(slots, lookup->owner);
	if (pod && pod->device_ids.count && !lookup->searched && !overdue)
		search_start(slots, lookup, &pod->device_ids);
	lookup->settled = !lookup->search || overdue;
	return lookup->settled;
}

void slots_forget(void *userdata, const struct owner *owner)
{
	struct pod_lookup *lookup = slots_lookup(userdata, owner);

	if (!lookup)
		return;
	if (lookup->search)
		lookup->search->lookup = NULL;
	LIST_REMOVE(lookup, link);
	free(lookup->places);
	free(lookup);
}
