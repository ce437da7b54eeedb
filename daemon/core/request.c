/* SPDX-License-Identifier: Apache-2.0 */
#include "core/request.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/attachment.h"
#include "plan/match.h"

#include "vfplug.h"

int request_fill(struct request *request, const struct workload_info *info)
{
	if ((info->labels && labels_copy(&request->labels, info->labels) < 0) ||
	    (info->annotations && labels_copy(&request->annotations, info->annotations) < 0))
		return -ENOMEM;
	if (!(info->source->flags & SOURCE_NETNS_LABEL))
		labels_remove(&request->labels, VFPLUG_NETNS_LABEL);
	return 0;
}

struct subject request_subject(const struct request *request, const struct core *core,
			       const char *namespace)
{
	const struct label_source *source = core->label_source;
	struct subject subject = { .namespace = namespace,
				   .labels = &request->labels,
				   .annotations = &request->annotations,
				   .without_live = request->relabelled };

	if (source)
		subject.namespace_labels = source->of_namespace(source->userdata, namespace);
	return subject;
}

bool request_current_labels(const struct workload *workload, struct current_labels *ret)
{
	const struct label_source *source = workload->core->label_source;
	const struct config *config = workload->core->config;

	for (size_t i = 0; source && i < config->policy_count; i++)
		if (config->policies[i].live)
			return source->of_workload(source->userdata, &workload->owner, ret);
	return false;
}

int request_match(struct request *request, const struct config *config,
		  const struct subject *subject, struct plan *ret, struct error *error)
{
	const int r = plan_match(config, subject, NULL, ret, error);

	strv_clear(&request->policies);
	for (size_t i = 0; r == 0 && i < ret->count; i++)
		if (strv_add(&request->policies, ret->ifaces[i].policy->name) < 0)
			return error_no_memory(error);
	strv_clear(&request->declined);
	for (size_t i = 0; r == 0 && request->annotations.count && i < config->policy_count; i++) {
		const struct policy *policy = &config->policies[i];

		if (match_policy(policy, subject, NULL) &&
		    !strv_contains(&request->policies, policy->name) &&
		    strv_add(&request->declined, policy->name) < 0)
			return error_no_memory(error);
	}
	return r;
}

void request_warn_unserved(const struct workload *workload, const struct labels *annotations,
			   const struct named_policies *named)
{
	CLEANUP(strv_clear) struct strv lines = { 0 };
	const struct config *config = workload->core->config;
	struct subject subject;
	size_t i = 0;

	while (i < config->policy_count && config->policies[i].networks.count == 0)
		i++;
	if (i == config->policy_count)
		return;
	subject = request_subject(&workload->request, workload->core, workload->owner.namespace);
	subject.annotations = annotations;
	subject.named = named;
	match_trace_unserved(config, &subject, &lines);
	if (lines.count > 0)
		log_about(LOG_WARNING, owner_title(&workload->owner).text, NULL, "%s",
			  lines.items[0]);
}

static bool has_lease_at(const struct workload *workload, uint32_t position)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		if (workload->attachments[i]->lease->position == position)
			return true;
	return false;
}

int request_make_room(struct workload *workload)
{
	CLEANUP(strv_clear) struct strv spread = { 0 };
	struct strv *policies = &workload->request.policies;

	for (size_t i = 0; i < policies->count;)
		if (strv_add(&spread, has_lease_at(workload, (uint32_t)spread.count)
					      ? REQUEST_GAP
					      : policies->items[i++]) < 0)
			return -ENOMEM;
	strv_clear(policies);
	*policies = TAKE_STRUCT(spread);
	return 0;
}

int request_list_held(const struct workload *workload, struct strv *policies)
{
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		if (request_has(&workload->request, lease) && strv_add(policies, lease->policy) < 0)
			return -ENOMEM;
	}
	return 0;
}

size_t request_count_own(const struct workload *workload)
{
	size_t count = 0;

	for (size_t i = 0; i < workload->attachment_count; i++)
		count += !workload->attachments[i]->lease->call;
	return count;
}

size_t request_count_wanted(const struct request *request)
{
	size_t count = 0;

	for (size_t i = 0; i < request->policies.count; i++)
		count += !text_equal(request->policies.items[i], REQUEST_GAP);
	return count;
}

bool request_has(const struct request *request, const struct lease *lease)
{
	if (lease->call)
		return strv_contains(&request->calls, lease->call);
	return lease->position < request->policies.count &&
	       text_equal(request->policies.items[lease->position], lease->policy);
}

bool request_covers(const struct request *request, const struct lease *lease)
{
	return !(request->relabelled || lease->call) || request_has(request, lease);
}

size_t request_count_missing(const struct workload *workload)
{
	const struct request *request = &workload->request;
	const size_t wanted = request_count_wanted(request);
	size_t held = 0;

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		held += !lease->call && request_covers(request, lease);
	}
	return wanted > held ? wanted - held : 0;
}

static bool is_taken(const struct workload *workload, uint32_t position)
{
	const struct strv *policies = &workload->request.policies;

	return has_lease_at(workload, position) ||
	       (workload_is_adding(workload) && position < policies->count &&
		!text_equal(policies->items[position], REQUEST_GAP));
}

uint32_t request_free_position(const struct workload *workload)
{
	uint32_t position = 0;

	while (is_taken(workload, position))
		position++;
	return position;
}
