/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/pods/news.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "core/core.h"
#include "core/view.h"
#include "sources/pods/events.h"

/* The server forgets an Event after an hour. */
#define REMIND_USEC (1200 * USEC_PER_SEC)
#define WARNING_PERIOD_USEC (30 * USEC_PER_SEC)
#define WARNING_BURST 10

struct told_pod {
	struct owner owner;
	struct strv interfaces;
	bool unwell;
	uint32_t problem_hash;
	uint64_t warned_usec;
	uint64_t allowed_usec; /* of the next warning */
	bool listed;
};

static void tell(const struct news *news, const struct told_pod *pod, enum event_reason reason,
		 const char *note)
{
	if (news->events)
		events_add(news->events, &pod->owner, reason, note);
}

/* The search begins at `first`, and wraps around. */
static struct told_pod *find(const struct news *news, const struct owner *owner, size_t first)
{
	for (size_t i = 0; i < news->pod_count; i++) {
		struct told_pod *pod = &news->pods[(first + i) % news->pod_count];

		if (pod->owner.netns_cookie == owner->netns_cookie &&
		    text_equal(pod->owner.id, owner->id))
			return pod;
	}
	return NULL;
}

static void forget(struct news *news, size_t index)
{
	owner_clear(&news->pods[index].owner);
	strv_clear(&news->pods[index].interfaces);
	ARRAY_REMOVE(news->pods, news->pod_count, index);
}

static struct told_pod *add(struct news *news, const struct owner *owner)
{
	struct told_pod *pod = ARRAY_ADD(news->pods, news->pod_count);

	if (!pod || owner_assign(&pod->owner, owner) == 0)
		return pod;
	forget(news, news->pod_count - 1);
	return NULL;
}

static bool lives_on(const struct news *news, const struct owner *owner)
{
	const struct workload *workload = NULL;

	for (const struct source_type *const *each = news->context->sources; *each; each++)
		if (text_equal((*each)->name, owner->source))
			workload = workload_find(news->context->core, *each, owner->id);
	return workload && !workload_is_ending(workload);
}

static void describe(struct buffer *note, const struct json *entry)
{
	const struct json *ips = json_get(entry, "ips");

	buffer_printf(note, "%s%s on network %s", note->length ? "; " : "attached ",
		      json_get_text(entry, "interface"), json_get_text(entry, "name") ?: "");
	for (size_t i = 0; i < json_length(ips); i++)
		buffer_printf(note, "%s%s", i ? ", " : " with ", json_text(json_at(ips, i)));
}

static void tell_of_interfaces(const struct news *news, struct told_pod *pod,
			       const struct workload *workload)
{
	CLEANUP(buffer_clear) struct buffer note = { 0 };
	CLEANUP(json_free) struct json *entries = NULL;
	const struct lease *lease;
	bool all_told = true;

	for (size_t i = 0; (lease = view_workload_lease(workload, i)); i++)
		all_told &= strv_contains(&pod->interfaces, settings_interface(&lease->settings));
	if (all_told)
		return;
	entries = json_new_array();
	network_status_to_json(workload, entries);
	for (size_t i = 0; i < json_length(entries); i++) {
		const char *name = json_get_text(json_at(entries, i), "interface");

		if (name && !strv_contains(&pod->interfaces, name) &&
		    strv_add(&pod->interfaces, name) == 0)
			describe(&note, json_at(entries, i));
	}
	if (note.length > 0)
		tell(news, pod, EVENT_ATTACHED, buffer_text(&note));
}

/* One that is held back is told at a later pass of the core, if it still stands. */
static void warn(const struct news *news, struct told_pod *pod, enum event_reason reason,
		 const char *note)
{
	const uint32_t hash = text_hash(TEXT_HASH_START, note);
	const uint64_t now_usec = clock_now_usec();

	if (now_usec < pod->allowed_usec ||
	    (pod->unwell && hash == pod->problem_hash && now_usec < pod->warned_usec + REMIND_USEC))
		return;
	clock_spend(&pod->allowed_usec, WARNING_PERIOD_USEC, WARNING_BURST);
	pod->unwell = true;
	pod->problem_hash = hash;
	pod->warned_usec = now_usec;
	tell(news, pod, reason, note);
}

static void advance_pod(const struct news *news, struct told_pod *pod,
			const struct workload_view *view)
{
	pod->listed = true;
	if (view->state == WORKLOAD_STATE_READY || view->state == WORKLOAD_STATE_DEGRADED)
		tell_of_interfaces(news, pod, view->handle);
	if (view->state == WORKLOAD_STATE_FAILED) {
		warn(news, pod, EVENT_ATTACH_FAILED, view->reason.message);
	} else if (view->state == WORKLOAD_STATE_DEGRADED) {
		warn(news, pod, EVENT_DEGRADED, view->reason.message);
	} else if (view->state == WORKLOAD_STATE_RELEASING) {
		pod->unwell = false;
	} else if (view->state == WORKLOAD_STATE_READY && pod->unwell) {
		pod->unwell = false;
		tell(news, pod, EVENT_RECOVERED, "it has its interfaces, and all is well");
	}
}

void news_advance(struct news *news)
{
	struct workload_view view;
	size_t next = 0; /* they are mostly in the workloads' order */

	for (size_t i = 0; view_next_workload(news->context->core, &i, &view);) {
		struct told_pod *pod =
			view.owner->pod_uid ? find(news, view.owner, next) ?: add(news, view.owner)
					    : NULL;

		if (!pod)
			continue;
		next = (size_t)(pod - news->pods) + 1;
		advance_pod(news, pod, &view);
	}
	for (size_t i = news->pod_count; i-- > 0;) {
		struct told_pod *pod = &news->pods[i];

		if (TAKE_STRUCT(pod->listed))
			continue;
		if (pod->unwell && lives_on(news, &pod->owner))
			tell(news, pod, EVENT_RECOVERED, "it is no longer to have any interface");
		forget(news, i);
	}
}

void news_note_release(struct news *news, const struct lease *lease)
{
	struct told_pod *pod = find(news, &lease->owner, 0);
	char note[256];

	if (!pod || !strv_contains(&pod->interfaces, settings_interface(&lease->settings)))
		return;
	strv_remove(&pod->interfaces, settings_interface(&lease->settings));
	TEXT_FORMAT(note, "took back %s on network %s", settings_interface(&lease->settings),
		    lease->settings.network);
	if (lives_on(news, &pod->owner))
		tell(news, pod, EVENT_DETACHED, note);
}

void news_clear(struct news *news)
{
	while (news->pod_count > 0)
		forget(news, news->pod_count - 1);
	pointer_free(&news->pods);
}
