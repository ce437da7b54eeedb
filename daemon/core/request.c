/* SPDX-License-Identifier: Apache-2.0 */
#include "core/request.h"

#include "base/error.h"
#include "base/text.h"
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

int request_match(struct request *request, const struct config *config, const char *namespace,
		  struct plan *ret, struct error *error)
{
	const struct subject subject = { .namespace = namespace,
					 .labels = &request->labels,
					 .annotations = &request->annotations };
	const int r = plan_match(config, &subject, NULL, ret, error);

	strv_clear(&request->policies);
	for (size_t i = 0; r == 0 && i < ret->count; i++)
		if (strv_add(&request->policies, ret->ifaces[i].policy->name) < 0)
			return error_no_memory(error);
	strv_clear(&request->declined);
	for (size_t i = 0; r == 0 && request->annotations.count && i < config->policy_count; i++) {
		const struct policy *policy = &config->policies[i];

		if (match_policy(policy, &subject, NULL) &&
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
