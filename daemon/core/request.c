/* SPDX-License-Identifier: Apache-2.0 */
#include "core/request.h"

#include "base/error.h"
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

bool request_has(const struct request *request, const struct lease *lease)
{
	return lease->position < request->policies.count &&
	       text_equal(request->policies.items[lease->position], lease->policy);
}

bool request_covers(const struct request *request, const struct lease *lease)
{
	return !request->relabelled || request_has(request, lease);
}

size_t request_count_missing(const struct workload *workload)
{
	const struct request *request = &workload->request;
	size_t wanted = 0, held = 0;

	for (size_t i = 0; i < request->policies.count; i++)
		wanted += !text_equal(request->policies.items[i], REQUEST_GAP);
	for (size_t i = 0; i < workload->attachment_count; i++)
		held += request_covers(request, workload->attachments[i]->lease);
	return wanted > held ? wanted - held : 0;
}

static bool is_taken(const struct workload *workload, uint32_t position)
{
	const struct strv *policies = &workload->request.policies;

	for (size_t i = 0; i < workload->attachment_count; i++)
		if (workload->attachments[i]->lease->position == position)
			return true;
	return position < policies->count && !text_equal(policies->items[position], REQUEST_GAP);
}

uint32_t request_free_position(const struct workload *workload)
{
	uint32_t position = 0;

	while (is_taken(workload, position))
		position++;
	return position;
}
