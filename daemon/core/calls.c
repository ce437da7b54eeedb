/* SPDX-License-Identifier: Apache-2.0 */
#include "core/calls.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/call.h"
#include "core/health.h"
#include "core/request.h"
#include "core/transition.h"
#include "core/waiter.h"

#include "vfplug.h"

#define TRIES_MAX 4

static void call_free(struct call **call)
{
	if (!*call)
		return;
	free((*call)->key);
	free((*call)->policy);
	json_free(&(*call)->entry);
	strv_clear(&(*call)->named.of_pod);
	labels_clear(&(*call)->annotations);
	pointer_free(call);
}

static int copy_json(const struct json *json, struct json **ret)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	return json_format(json, false, &text) ?: json_parse(text.data, text.length, ret, NULL);
}

static int call_fill(struct call *call, const struct named_policies *named,
		     const struct labels *annotations)
{
	if (text_replace(&call->policy, named->policy) < 0 ||
	    strv_add_all(&call->named.of_pod, &named->of_pod) < 0 ||
	    (named->entry && copy_json(named->entry, &call->entry) < 0) ||
	    (annotations && labels_copy(&call->annotations, annotations) < 0))
		return -ENOMEM;
	call->named.policy = call->policy;
	call->named.entry = call->entry;
	return 0;
}

/* Takes the call. */
static int enqueue(struct workload *workload, const char *key, struct call **call,
		   const void **ret_subject)
{
	core_schedule(workload->core);
	if (text_replace(&(*call)->key, key) < 0 ||
	    !ARRAY_ADD(workload->calls, workload->call_count))
		return -ENOMEM;
	*ret_subject = workload->calls[workload->call_count - 1] = TAKE_PTR(*call);
	return 0;
}

static struct call *find_call(const struct workload *workload, const char *key, bool removes)
{
	for (size_t i = 0; i < workload->call_count; i++)
		if (workload->calls[i]->removes == removes &&
		    text_equal(workload->calls[i]->key, key))
			return workload->calls[i];
	return NULL;
}

static bool has_lease(const struct workload *workload, const char *key)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		if (text_equal(workload->attachments[i]->lease->call ?: "", key))
			return true;
	return false;
}

void calls_forget_released(struct workload *workload)
{
	struct strv *keys = &workload->request.calls;

	for (size_t i = keys->count; i-- > 0;)
		if (!has_lease(workload, keys->items[i])) {
			strv_remove(keys, keys->items[i]);
			workload->file_stale = true;
		}
}

static void answer(struct workload *workload, struct call *call, int result, const char *message)
{
	waiters_resolve(workload->core, call, WAIT_ATTACHED, result, message);
	for (size_t i = workload->call_count; i-- > 0;)
		if (workload->calls[i] == call)
			ARRAY_REMOVE(workload->calls, workload->call_count, i);
	if (workload->call == call)
		workload->call = NULL;
	call_free(&call);
}

static void cancel(struct workload *workload, struct call *call, const char *why)
{
	if (workload->call == call && workload_is_adding(workload))
		workload_step(workload, WORKLOAD_ON_NO_MATCH);
	answer(workload, call, -ECANCELED, why);
}

struct workload *calls_workload(const struct core *core, const char *id)
{
	struct workload *ending = NULL;

	for (size_t i = 0; core->sources[i]; i++) {
		struct workload *workload = core->sources[i]->flags & SOURCE_PODS
						    ? workload_find(core, core->sources[i], id)
						    : NULL;

		if (workload && !workload_is_ending(workload))
			return workload;
		ending = workload ?: ending;
	}
	return ending;
}

static bool pods_are_reported(const struct core *core)
{
	for (size_t i = 0; core->sources[i]; i++)
		if (core->sources[i]->flags & SOURCE_PODS && core->connected >> i & 1)
			return true;
	return false;
}

int call_add(struct core *core, const struct workload_info *info, const char *key,
	     const struct named_policies *named, const void **ret_subject, struct error *error)
{
	CLEANUP(call_free) struct call *call = calloc(1, sizeof(*call));
	struct workload *workload;
	int r;

	if (!call || call_fill(call, named, info->annotations) < 0)
		return error_no_memory(error);
	r = core_workload_open(core, info, calls_workload(core, info->id), &workload, error);
	if (r < 0)
		return r;
	*ret_subject = find_call(workload, key, false);
	if (*ret_subject || strv_contains(&workload->request.calls, key))
		return 0;
	if (workload->call_count >= VFPLUG_INTERFACES_MAX)
		return error_set(error, -EBUSY, "%u calls for it are under way; try again",
				 VFPLUG_INTERFACES_MAX);
	if (!named->entry && !pods_are_reported(core))
		request_warn_unserved(workload, info->annotations, named);
	return enqueue(workload, key, &call, ret_subject) < 0 ? error_no_memory(error) : 0;
}

static bool is_at(const struct workload *workload, const char *path)
{
	uint64_t inode;

	return text_equal(workload->owner.liveness_path ?: "", path) ||
	       (netns_inode(path, &inode) == 0 && inode == workload->netns.inode);
}

int call_remove(struct core *core, const char *id, const char *netns_path, const char *key,
		const void **ret_subject)
{
	CLEANUP(call_free) struct call *call = NULL;
	struct workload *workload = calls_workload(core, id);

	*ret_subject = NULL;
	if (!workload || (netns_path && !is_at(workload, netns_path)))
		return 0;
	if (find_call(workload, key, false))
		cancel(workload, find_call(workload, key, false), "it was taken back meanwhile");
	if (strv_contains(&workload->request.calls, key)) {
		strv_remove(&workload->request.calls, key);
		/* A full disk must not keep the device. */
		workload_store(workload);
		workload->status_stale = true;
	}
	core_schedule(core);
	*ret_subject = find_call(workload, key, true);
	if (*ret_subject || !has_lease(workload, key))
		return 0;
	call = calloc(1, sizeof(*call));
	if (!call)
		return -ENOMEM;
	call->removes = true;
	return enqueue(workload, key, &call, ret_subject);
}

static void settle_current(struct workload *workload)
{
	struct call *call = workload->call;

	if (!call || workload_is_adding(workload))
		return;
	workload->call = NULL;
	if (call->failure && !(call->try_another && call->tries < TRIES_MAX))
		answer(workload, call, call->failure, call->error.message);
}

bool calls_advance(struct workload *workload)
{
	struct call *next = NULL;

	settle_current(workload);
	for (size_t i = workload->call_count; i-- > 0;) {
		struct call *call = workload->calls[i];

		if (call->removes) {
			if (!has_lease(workload, call->key))
				answer(workload, call, 0, NULL);
		} else if (workload_is_releasing(workload) ||
			   workload->phase == WORKLOAD_DETACHED) {
			cancel(workload, call, "the workload ended or was detached");
		} else if (workload->phase == WORKLOAD_FAILED) {
			answer(workload, call, workload->failure, workload->reason);
		} else if (!has_lease(workload, call->key)) {
			next = call;
		}
	}
	if (!next || (workload->phase != WORKLOAD_IDLE && workload->phase != WORKLOAD_READY))
		return false;
	next->tries++;
	next->failure = 0;
	workload->call = next;
	return true;
}

/* Whether the labels have given it that very interface. */
static bool has_already(const struct workload *workload, const struct call *call)
{
	const char *name = json_get_text(call->entry, "interface");

	for (size_t i = 0; name && call->policy && i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		if (!lease->call && request_has(&workload->request, lease) &&
		    text_equal(lease->policy, call->policy) &&
		    text_equal(settings_interface(&lease->settings), name))
			return true;
	}
	return false;
}

/* Only a source that edits containers can add nodes, and only if they are yet to be made. */
static bool can_get_nodes(const struct workload *workload)
{
	return workload->source->flags & SOURCE_CALLS && workload_is_pod(workload) &&
	       pods_are_reported(workload->core);
}

int calls_match(const struct workload *workload, struct plan *ret, struct error *error)
{
	CLEANUP(strv_clear) struct strv held = { 0 };
	const struct call *call = workload->call;
	struct subject subject =
		request_subject(&workload->request, workload->core, workload->owner.namespace);
	int r = 0;

	if ((!call->entry || has_already(workload, call)) && request_list_held(workload, &held) < 0)
		return error_no_memory(error);
	subject.named = &call->named;
	subject.annotations = &call->annotations;
	subject.held = &held;
	r = plan_match(workload->core->config, &subject, NULL, ret, error);
	if (r == -EACCES && subject.namespace_labels.expected)
		return -EAGAIN;
	for (size_t i = 0; r == 0 && i < ret->count; i++)
		if (pool_needs_nodes(ret->ifaces[i].pool) && !can_get_nodes(workload))
			r = error_set(
				error, -EOPNOTSUPP,
				"pool %s needs device nodes in the containers, which CNI cannot add; that takes a new pod, and the runtime's NRI connected",
				ret->ifaces[i].pool->name);
	return r;
}

int calls_commit(struct workload *workload, struct error *error)
{
	struct call *call = workload->call;

	if (has_lease(workload, call->key)) {
		const int r =
			strv_add(&workload->request.calls, call->key) ?: workload_store(workload);

		if (r < 0) {
			strv_remove(&workload->request.calls, call->key);
			return error_errno(error, r, "its state cannot be stored");
		}
		workload->status_stale = true;
	}
	answer(workload, call, 0, NULL);
	return 0;
}

void calls_interrupt(struct workload *workload)
{
	settle_current(workload);
	if (workload->call)
		cancel(workload, workload->call,
		       "the runtime reported the pod meanwhile; try again");
}

/* Plugins that were chained after ours still need the links, to undo what they did to them. */
bool calls_outlast_report(struct workload *workload)
{
	const struct source_type *const *source = workload->core->sources;

	while (*source && !((*source)->flags & SOURCE_CALLS))
		source++;
	if (!*source || workload->request.calls.count == 0 || workload->phase != WORKLOAD_READY)
		return false;
	workload->source = *source;
	TEXT_COPY(workload->owner.source, (*source)->name);
	workload->owner.interface_count = 0;
	strv_clear(&workload->request.policies);
	setbacks_clear(&workload->setbacks);
	workload->unreported = workload->file_stale = workload->status_stale = true;
	core_schedule(workload->core);
	return true;
}

void calls_clear(struct workload *workload)
{
	while (workload->call_count > 0)
		answer(workload, workload->calls[0], workload->calls[0]->removes ? 0 : -ECANCELED,
		       "the workload ended");
	pointer_free(&workload->calls);
}
