/* SPDX-License-Identifier: Apache-2.0 */
/* Which workloads have something else than a config would give them. */
#include "base/json.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/request.h"
#include "core/view.h"
#include "core/workload.h"
#include "plan/match.h"
#include "plan/plan.h"
#include "plan/prefilter.h"
#include "plan/select.h"

static bool same_ipam(const char *a, const char *b)
{
	CLEANUP(json_free) struct json *first = NULL;
	CLEANUP(json_free) struct json *second = NULL;

	if (!a || !b || text_equal(a, b))
		return !a == !b;
	return json_parse(a, strlen(a), &first, NULL) == 0 &&
	       json_parse(b, strlen(b), &second, NULL) == 0 && json_equal(first, second);
}

static void take_vf(struct vf_settings *target, const struct vf_settings *source,
		    enum vf_setting setting)
{
	target->present[setting] = source->present[setting];
	target->value[setting] = source->value[setting];
}

/* What the workload may have asked for itself is taken as it is. */
static bool could_come_from(const struct lease *lease, const struct interface *interface)
{
	CLEANUP(json_free) struct json *had = json_new_object();
	CLEANUP(json_free) struct json *given = json_new_object();
	const struct pod_request *rules = &interface->request;
	/* Both borrow. */
	struct settings old = lease->settings, new = interface->settings;

	if (!new.name[0])
		TEXT_COPY(new.name, old.name);
	if (rules->allow_mac)
		new.mac = old.mac;
	if (rules->allow_min_tx_rate)
		take_vf(&new.vf, &old.vf, VF_MIN_TX_RATE);
	if (rules->allow_max_tx_rate)
		take_vf(&new.vf, &old.vf, VF_MAX_TX_RATE);
	if (rules->allow_addresses && old.addressing.address_count > 0) {
		new.addressing = old.addressing;
		new.ipam = NULL;
	}
	if (!text_equal(lease->pool, interface->pool) || !same_ipam(old.ipam, new.ipam))
		return false;
	old.ipam = new.ipam = NULL;
	settings_to_json(&old, had);
	settings_to_json(&new, given);
	return json_equal(had, given);
}

static bool is_current(const struct lease *lease, const struct policy *policy)
{
	if (lease->policy_hash)
		return lease->policy_hash == policy->hash;
	for (size_t i = 0; i < policy->interface_count; i++)
		if (could_come_from(lease, &policy->interfaces[i]))
			return true;
	return false;
}

static bool could_give(const struct policy *policy, size_t count)
{
	size_t least = 0, most = 0;

	for (size_t i = 0; i < policy->interface_count; i++) {
		const struct interface *interface = &policy->interfaces[i];

		least += interface->request.annotation ? 0 : interface->count;
		most += interface->request.max_count;
	}
	return count >= least && count <= most;
}

/* Whether the leases from this entry on are all its own, or those of its further rails. */
static bool is_last_entry(const struct policy *policy, size_t index)
{
	for (size_t i = index + 1; i < policy->interface_count; i++)
		if (policy->interfaces[i].own_rail < 2)
			return false;
	return true;
}

/* The rail of the policy's Nth interface. 0: it has none, or that depends on the pod's request. */
static uint32_t rail_of_nth(const struct policy *policy, uint32_t n)
{
	for (size_t i = 0; i < policy->interface_count; i++) {
		const struct interface *interface = &policy->interfaces[i];
		const bool asked = interface->request.annotation != NULL;

		if (asked && !is_last_entry(policy, i))
			return 0;
		if (n < interface->count || (asked && !interface->own_rail))
			return interface_rail(interface, n);
		n -= interface->count;
	}
	return 0;
}

/* The pool lists its rails otherwise now, or an earlier release took any PF. */
static bool is_off_rail(const struct workload *workload, const struct config *config,
			const struct policy *policy)
{
	uint32_t n = 0;

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		const uint32_t rail =
			text_equal(lease->policy, policy->name) ? rail_of_nth(policy, n++) : 0;
		const struct pool *pool = rail ? config_pool(config, lease->pool) : NULL;

		if (pool && pool->rails.count && select_rail(pool, &lease->hardware) != rail)
			return true;
	}
	return false;
}

/* NULL if the workload is as the policy would have it, or if that cannot be told. */
static const char *reason_for(const struct workload *workload, const struct config *config,
			      const struct policy *policy, const struct subject *subject)
{
	const struct request *request = &workload->request;
	const enum selection selection = match_select(policy, subject, NULL, NULL);
	/* A damaged lease hides the name of its policy. */
	const bool all_known = !strv_contains(&request->policies, "");
	/* Annotations are not stored. */
	const bool decidable = selection != UNDECIDED &&
			       (policy->networks.count == 0 || request->annotations.count > 0 ||
				!match_admits(policy, subject->namespace)) &&
			       !workload->unreported &&
			       (!request->labels_partial || policy->labels.count == 0 ||
				!match_admits(policy, subject->namespace));
	const bool matches = selection == SELECTED;
	/* A pod can name a network many times. */
	const bool countable = all_known && !policy->cni && policy->networks.count == 0;
	bool current = true, called = false;
	size_t held = 0;

	if (policy->undecided)
		return NULL;
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		if (text_equal(lease->policy, policy->name) && request_covers(request, lease)) {
			held++;
			called |= lease->call != NULL;
			current = current && is_current(lease, policy);
		}
	}
	if (called ? !policy->cni || !match_admits(policy, subject->namespace)
		   : held > 0 && decidable && !matches)
		return "unmatched";
	if (held > 0 && (!current || (countable && !could_give(policy, held))))
		return "changed";
	if (held > 0)
		return all_known && could_give(policy, held) &&
				       is_off_rail(workload, config, policy)
			       ? "off_rail"
			       : NULL;
	if (strv_contains(&request->declined, policy->name))
		return matches && !could_give(policy, 0) ? "changed" : NULL;
	return all_known && decidable && matches ? "newly_matched" : NULL;
}

static bool is_first_of_removed(const struct workload *workload, size_t index,
				const struct config *config, const struct prefilter_key *keys)
{
	const char *name = workload->attachments[index]->lease->policy;
	const uint16_t hash = prefilter_hash_name(name);

	for (size_t i = 0; i < config->policy_count; i++)
		if ((!keys || keys[i].name == hash) && text_equal(config->policies[i].name, name))
			return false;
	for (size_t i = 0; i < index; i++)
		if (text_equal(workload->attachments[i]->lease->policy, name))
			return false;
	return true;
}

static struct subject subject_of(const struct workload *workload)
{
	const struct label_source *source = workload->core->label_source;
	struct subject subject =
		request_subject(&workload->request, workload->core, workload->owner.namespace);
	struct current_labels current;

	subject.without_live = false;
	if (source && source->of_workload(source->userdata, &workload->owner, &current))
		subject.live_labels = current.labels;
	return subject;
}

static bool is_live_change(const struct workload *workload, const struct policy *policy,
			   const char *reason)
{
	return policy->live && workload_is_pod(workload) &&
	       (text_equal(reason, "unmatched") || text_equal(reason, "newly_matched"));
}

/* Either those that would follow a live policy at once, or the others. */
static void each_difference(const struct core *core, const struct config *config, bool live,
			    void (*each)(void *userdata, const struct outdated *outdated),
			    void *userdata)
{
	/* Without memory for them, it only takes longer. */
	CLEANUP(pointer_free)
	struct prefilter_key *keys = calloc(config->policy_count + 1, sizeof(*keys));

	for (size_t i = 0; keys && i < config->policy_count; i++)
		keys[i] = prefilter_key(&config->policies[i]);
	for (size_t i = 0; i < core->workload_count; i++) {
		const struct workload *workload = core->workloads[i];
		const struct owner *owner = &workload->owner;
		struct prefilter filter;
		struct subject subject;

		/* The others are leaving, or will be matched again at their next try. */
		if (workload->trial ||
		    (!workload_holds_devices(workload) && workload->phase != WORKLOAD_IDLE))
			continue;
		subject = subject_of(workload);
		prefilter_init(&filter, &subject);
		for (size_t j = 0; j < workload->attachment_count; j++) {
			const char *name = workload->attachments[j]->lease->policy;

			prefilter_allow(&filter, name);
			if (!live && is_first_of_removed(workload, j, config, keys))
				each(userdata, &(struct outdated){ owner, name, "removed" });
		}
		for (size_t j = 0; j < config->policy_count; j++) {
			const struct policy *policy = &config->policies[j];
			const char *reason;

			if (keys && !prefilter_passes(&filter, keys[j]))
				continue;
			reason = reason_for(workload, config, policy, &subject);
			if (reason && live == is_live_change(workload, policy, reason))
				each(userdata, &(struct outdated){ owner, policy->name, reason });
		}
	}
}

void view_each_outdated(const struct core *core, const struct config *config,
			void (*each)(void *userdata, const struct outdated *outdated),
			void *userdata)
{
	each_difference(core, config, false, each, userdata);
}

static void add_row(void *rows, const struct outdated *outdated)
{
	struct json *row = json_add_object(rows, NULL);

	json_add_text(row, "workload", owner_title(outdated->owner).text);
	json_add_text(row, "policy", outdated->policy);
	json_add_text(row, "reason", outdated->reason);
}

static void add_rows(const struct core *core, const struct config *config, bool live,
		     struct json *object)
{
	CLEANUP(json_free) struct json *rows = json_new_array();

	each_difference(core, config, live, add_row, rows);
	if (json_length(rows) > 0 || !json_is_complete(rows))
		json_add(object, live ? "live_changes" : "outdated", TAKE_PTR(rows));
}

void outdated_to_json(const struct core *core, const struct config *config, struct json *object)
{
	add_rows(core, config, false, object);
	if (config != core->config)
		add_rows(core, config, true, object);
}
