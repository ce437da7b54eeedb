/* SPDX-License-Identifier: Apache-2.0 */
#include "core/live.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/call.h"
#include "core/health.h"
#include "core/request.h"
#include "core/transition.h"
#include "plan/match.h"
#include "store/lease_nodes.h"

#define UNSTORED "its state cannot be stored"

static bool subject_now(const struct workload *workload, struct subject *ret)
{
	struct current_labels current;

	if (!request_current_labels(workload, &current))
		return false;
	*ret = request_subject(&workload->request, workload->core, workload->owner.namespace);
	ret->live_labels = current.labels;
	ret->annotations = current.annotations;
	ret->without_live = false;
	return true;
}

static bool is_adding(const struct workload *workload, const char *policy)
{
	return workload_is_adding(workload) && text_equal(workload->adding, policy);
}

bool live_is_adding(const struct workload *workload, const struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;

	if (!workload_is_adding(workload) || attachment_is_leaving(attachment))
		return false;
	return workload->call ? text_equal(lease->call ?: "", workload->call->key)
			      : !lease->call && is_adding(workload, lease->policy);
}

static bool has_nodes(const struct workload *workload, const char *policy)
{
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		if (text_equal(lease->policy, policy) && lease_nodes(lease).count > 0)
			return true;
	}
	return false;
}

/* Replaces the request's policies, which the caller gets in exchange. */
static void swap_policies(struct workload *workload, struct strv *policies)
{
	const struct strv old = workload->request.policies;

	workload->request.policies = *policies;
	*policies = old;
}

static int store_without(struct workload *workload, const char *policy)
{
	CLEANUP(strv_clear) struct strv policies = { 0 };
	const struct strv *old = &workload->request.policies;
	int r = 0;

	for (size_t i = 0; r == 0 && i < old->count; i++)
		r = strv_add(&policies,
			     text_equal(old->items[i], policy) ? REQUEST_GAP : old->items[i]);
	if (r < 0)
		return r;
	workload->request.relabelled = true;
	swap_policies(workload, &policies);
	r = workload_store(workload);
	if (r < 0)
		swap_policies(workload, &policies);
	return r;
}

static void take_back(struct workload *workload, const char *policy)
{
	const struct owner_title title = owner_title(&workload->owner);
	struct error error;
	int r;

	if (has_nodes(workload, policy))
		r = error_set(&error, -EBUSY,
			      "its containers have the device nodes; the pod must restart");
	else if ((r = store_without(workload, policy)) < 0)
		error_errno(&error, r, UNSTORED);
	if (r < 0) {
		error_prefix(&error, r, "policy \"%s\" no longer matches, but its interfaces stay",
			     policy);
		setbacks_note(&workload->setbacks, title.text, policy, error.message, false);
		return;
	}
	log_about(LOG_INFO, title.text, NULL, "policy \"%s\" no longer matches", policy);
	setbacks_remove(&workload->setbacks, policy);
	workload->status_stale = true;
	core_schedule(workload->core);
}

/* An undecided one may be another node's, and have the name of this node's. */
static bool is_live(const struct policy *policy)
{
	return policy && policy->live && !policy->undecided;
}

/* A reload may have removed a policy. What the workload has of it stays. */
static void forget_dead_policies(struct workload *workload)
{
	const struct config *config = workload->core->config;
	struct setbacks *setbacks = &workload->setbacks;

	for (size_t i = setbacks->count; i-- > 0;)
		if (!is_live(config_policy(config, setbacks->items[i].policy)))
			setbacks_remove(setbacks, setbacks->items[i].policy);
	if (workload_is_adding(workload) && !is_live(config_policy(config, workload->adding)))
		workload_step(workload, WORKLOAD_ON_NO_MATCH);
}

/* What failed, or asked for nothing, may not under other labels or annotations. */
static void note_revision(struct workload *workload)
{
	const struct config *config = workload->core->config;
	struct current_labels current;

	if (!request_current_labels(workload, &current) ||
	    current.revision == workload->labels_revision)
		return;
	workload->labels_revision = current.revision;
	workload->retry_wanted |= workload->reason != NULL;
	setbacks_retry(&workload->setbacks, false);
	for (size_t i = 0; i < config->policy_count; i++)
		if (config->policies[i].live)
			strv_remove(&workload->request.declined, config->policies[i].name);
}

static bool is_due(const struct workload *workload, const char *policy)
{
	const struct setback *setback = setbacks_find(&workload->setbacks, policy);

	return !setback || core_is_due(workload->core, setback->due_usec);
}

/* Returns whether the policy's interfaces are to be added. */
static bool follow(struct workload *workload, const struct policy *policy,
		   const struct subject *subject)
{
	const enum selection selection = match_select(policy, subject, NULL, NULL);
	const bool held = strv_contains(&workload->request.policies, policy->name);

	if (held == (selection != NOT_SELECTED)) {
		setbacks_remove(&workload->setbacks, policy->name);
		if (is_adding(workload, policy->name))
			workload_step(workload, WORKLOAD_ON_NO_MATCH);
		return false;
	}
	if (!is_due(workload, policy->name))
		return false;
	if (held)
		take_back(workload, policy->name);
	return !held && !strv_contains(&workload->request.declined, policy->name) &&
	       !(selection == UNDECIDED && subject->namespace_labels.expected);
}

bool live_advance(struct workload *workload)
{
	const struct config *config = workload->core->config;
	const struct policy *next = NULL;
	struct subject subject;

	if (workload->call || workload->unreported)
		return false;
	forget_dead_policies(workload);
	note_revision(workload);
	if ((workload->phase != WORKLOAD_IDLE && !workload_is_running(workload)) ||
	    workload->awaits_report || !subject_now(workload, &subject))
		return false;
	for (size_t i = 0; i < config->policy_count; i++)
		if (is_live(&config->policies[i]) &&
		    follow(workload, &config->policies[i], &subject))
			next = next ?: &config->policies[i];
	/* A damaged lease may be of that very policy. */
	if (!next || workload_is_adding(workload) || strv_contains(&workload->request.policies, ""))
		return false;
	return text_replace(&workload->adding, next->name) == 0;
}

int live_match(struct workload *workload, struct plan *ret, struct error *error)
{
	const struct config *config = workload->core->config;
	struct subject subject;
	int r;

	if (!subject_now(workload, &subject))
		return error_set(error, -EAGAIN, "its labels cannot be read at the moment");
	r = plan_match_one(config, config_policy(config, workload->adding), &subject, ret, error);
	for (size_t i = 0; r == 0 && i < ret->count; i++)
		if (pool_needs_nodes(ret->ifaces[i].pool))
			r = error_set(
				error, -EOPNOTSUPP,
				"pool %s needs device nodes, which a running container cannot be given; the pod must restart, with the label in its manifest",
				ret->ifaces[i].pool->name);
	return r;
}

int live_prepare(struct workload *workload, struct error *error)
{
	const int r = workload_store(workload);

	return r < 0 ? error_errno(error, r, UNSTORED) : 0;
}

int live_commit(struct workload *workload, struct error *error)
{
	CLEANUP(strv_clear) struct strv policies = { 0 };
	int r = strv_add_all(&policies, &workload->request.policies);

	for (size_t i = 0; r == 0 && i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		if (!live_is_adding(workload, workload->attachments[i]))
			continue;
		while (r == 0 && policies.count <= lease->position)
			r = strv_add(&policies, REQUEST_GAP);
		if (r == 0)
			r = text_replace(&policies.items[lease->position], lease->policy);
	}
	if (r == 0 && !strv_contains(&policies, workload->adding))
		r = strv_add(&workload->request.declined, workload->adding);
	if (r < 0)
		return error_no_memory(error);
	swap_policies(workload, &policies);
	setbacks_remove(&workload->setbacks, workload->adding);
	workload->status_stale = true;
	workload_store(workload);
	return 0;
}

void live_note_idle(struct workload *workload)
{
	struct current_labels current;

	if (!workload->request.relabelled && !request_current_labels(workload, &current))
		return;
	workload->request.relabelled = workload->request.bare = workload->file_stale = true;
	workload->owner.interface_count = 0;
}
