/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_backlog.h"

#include "sources/nri/nri.h"
#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/strv.h"
#include "base/text.h"
#include "core/core.h"
#include "sources/nri/nri_pod.h"
#include "sources/nri/nri_rpc.h"

#include "vfplug.h"

#define CONTAINER_CREATED 1
#define CONTAINER_STOPPED 4
#define PODS_PER_TURN 4
#define LIST_SIZE_MAX FRAME_MESSAGE_MAX
#define LIST_ITEMS_MAX 131072U

struct listed_pod {
	const Nri__Pod *pod;
	uint64_t created_nsec;
	size_t position;
};

struct list {
	Nri__SyncRequest **parts;
	size_t part_count;
	size_t size;
	size_t item_count; /* parts, pods, containers and overtaken ids */
	bool complete;
	struct listed_pod *pods; /* oldest first, once it is complete */
	size_t pod_count;
	size_t next_pod;
	struct strv overtaken;
};

struct backlog {
	struct core *core;
	struct watch *turn;
	struct list list;
};

static void list_clear(struct list *list)
{
	for (size_t i = 0; i < list->part_count; i++)
		rpc_message_free(&list->parts[i]);
	free(list->parts);
	free(list->pods);
	strv_clear(&list->overtaken);
	*list = (struct list){ 0 };
}

static int compare_age(const void *a, const void *b)
{
	const struct listed_pod *first = a, *second = b;

	if (first->created_nsec != second->created_nsec)
		return first->created_nsec < second->created_nsec ? -1 : 1;
	return (first->position > second->position) - (first->position < second->position);
}

/* Runtimes list in any order, and pods that wait for a device keep their place over a restart. */
static int list_sort(struct list *list)
{
	for (size_t i = 0; i < list->part_count; i++)
		for (size_t j = 0; j < list->parts[i]->n_pods; j++) {
			const Nri__Pod *pod = list->parts[i]->pods[j];
			struct listed_pod *listed = ARRAY_ADD(list->pods, list->pod_count);

			if (!listed)
				return -ENOMEM;
			*listed = (struct listed_pod){ pod, nri_pod_created_nsec(pod),
						       list->pod_count };
		}
	if (list->pods)
		qsort(list->pods, list->pod_count, sizeof(*list->pods), compare_age);
	return 0;
}

static bool has_receipt(const Nri__ListedContainer *container)
{
	for (size_t i = 0; i < container->n_annotations; i++)
		if (text_equal(container->annotations[i]->key, VFPLUG_RECEIPT_ANNOTATION))
			return true;
	return false;
}

static bool has_claim_hook(const Nri__ListedContainer *container)
{
	for (size_t i = 0; container->hooks && i < container->hooks->n_create_runtime; i++) {
		const Nri__Hook *hook = container->hooks->create_runtime[i];

		if (hook->n_args > 2 && text_equal(hook->args[1], "--engine") &&
		    text_equal(hook->args[2], "dra"))
			return true;
	}
	return false;
}

/* One that waits for an attach cannot start without it, nor can one that names a claim. */
static bool may_have_run(const Nri__ListedContainer *container)
{
	if (has_claim_hook(container) &&
	    (!has_receipt(container) || container->state == CONTAINER_STOPPED))
		return false;
	return container->state != CONTAINER_CREATED || !has_receipt(container);
}

bool backlog_has_containers(const struct backlog *backlog, const char *pod_id)
{
	for (size_t i = 0; i < backlog->list.part_count; i++) {
		const Nri__SyncRequest *part = backlog->list.parts[i];

		for (size_t j = 0; j < part->n_containers; j++)
			if (text_equal(part->containers[j]->pod_id, pod_id) &&
			    may_have_run(part->containers[j]))
				return true;
	}
	return false;
}

static bool lacks_edits(const Nri__ListedContainer *container)
{
	return container->state != CONTAINER_STOPPED && !has_receipt(container);
}

void backlog_report_missing_edits(struct backlog *backlog, const char *pod_id)
{
	for (size_t i = 0; i < backlog->list.part_count; i++) {
		const Nri__SyncRequest *part = backlog->list.parts[i];

		for (size_t j = 0; j < part->n_containers; j++) {
			Nri__ListedContainer *container = part->containers[j];

			if (!text_equal(container->pod_id, pod_id) || !lacks_edits(container))
				continue;
			container_lacks_edits(workload_find(backlog->core, &nri_source, pod_id),
					      container->name);
			/* Nothing else reads the state. */
			container->state = CONTAINER_STOPPED;
		}
	}
}

static void report(const struct backlog *backlog, const Nri__Pod *pod)
{
	const bool running = backlog_has_containers(backlog, pod->id);
	struct error error = { "" };
	const int r = nri_pod_report(backlog->core, pod, NULL, running, &error);

	/* The list has stopped sandboxes too, whose namespaces are gone. */
	if (r < 0)
		nri_pod_log(pod, r == -ENOENT && !(running && pod->pid) ? LOG_DEBUG : LOG_WARNING,
			    &error);
}

static void take_turn(void *userdata)
{
	struct backlog *backlog = userdata;
	struct list *list = &backlog->list;

	for (int i = 0; i < PODS_PER_TURN; i++) {
		const Nri__Pod *pod;

		if (list->next_pod == list->pod_count) {
			list_clear(list);
			return;
		}
		pod = list->pods[list->next_pod++].pod;
		if (!strv_contains(&list->overtaken, pod->id))
			report(backlog, pod);
		backlog_report_missing_edits(backlog, pod->id);
	}
	watch_arm(backlog->turn, 0);
}

static int retain_listed(const struct backlog *backlog)
{
	CLEANUP(strv_clear) struct strv ids = { 0 };
	const struct list *list = &backlog->list;
	/* A pod that started between two parts is in none of them. */
	int r = strv_add_all(&ids, &list->overtaken);

	for (size_t i = 0; i < list->part_count; i++)
		for (size_t j = 0; r == 0 && j < list->parts[i]->n_pods; j++)
			r = strv_add(&ids, list->parts[i]->pods[j]->id);
	if (r == 0)
		core_workloads_retain(backlog->core, &nri_source, &ids);
	return r;
}

int backlog_add(struct backlog *backlog, Nri__SyncRequest **part, size_t size)
{
	struct list *list = &backlog->list;
	Nri__SyncRequest **slot;
	int r;

	if (list->complete) {
		watch_stop(backlog->turn);
		list_clear(list);
	}
	list->size += size;
	list->item_count += 1 + (*part)->n_pods + (*part)->n_containers;
	if (list->size > LIST_SIZE_MAX || list->item_count > LIST_ITEMS_MAX)
		return -E2BIG;
	slot = ARRAY_ADD(list->parts, list->part_count);
	if (!slot)
		return -ENOMEM;
	*slot = TAKE_PTR(*part);
	if ((*slot)->more)
		return 0;

	r = list_sort(list);
	if (r == 0)
		r = retain_listed(backlog);
	if (r < 0)
		return r;
	list->complete = true;
	watch_arm(backlog->turn, 0);
	return 0;
}

int backlog_overtake(struct backlog *backlog, const char *pod_id)
{
	struct list *list = &backlog->list;

	if (list->part_count == 0 || strv_contains(&list->overtaken, pod_id))
		return 0;
	list->size += strlen(pod_id);
	if (list->size > LIST_SIZE_MAX || ++list->item_count > LIST_ITEMS_MAX)
		return -E2BIG;
	return strv_add(&list->overtaken, pod_id);
}

int backlog_new(struct loop *loop, struct core *core, struct backlog **ret)
{
	CLEANUP(backlog_free) struct backlog *backlog = calloc(1, sizeof(*backlog));
	const int r = backlog ? watch_new_timer(loop, take_turn, backlog, &backlog->turn) : -ENOMEM;

	if (r < 0)
		return r;
	backlog->core = core;
	*ret = TAKE_PTR(backlog);
	return 0;
}

void backlog_free(struct backlog **backlog)
{
	if (!*backlog)
		return;
	watch_free(&(*backlog)->turn);
	list_clear(&(*backlog)->list);
	pointer_free(backlog);
}
