/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/match.h"

#include "base/array.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/lookup.h"
#include "plan/annotation.h"
#include "plan/format.h"
#include "plan/networks.h"
#include "plan/plan.h"
#include "vfplug.h"

static struct listing_text quoted(const struct strv *values)
{
	struct listing listing = { 0 };

	for (size_t i = 0; i < values->count; i++)
		listing_add(&listing, "\"%s\"", values->items[i]);
	return listing_text(&listing);
}

static bool holds(const struct policy *policy, const struct label_selector *selector,
		  const struct labels *labels, struct strv *trace)
{
	static const char *const verbs[] = {
		[LABEL_IN] = "be ",
		[LABEL_NOT_IN] = "not be ",
		[LABEL_EXISTS] = "exist",
		[LABEL_DOES_NOT_EXIST] = "not exist",
	};
	const struct requirement *requirement = label_selector_unmet(selector, labels);
	const char *value, *quote;

	if (!requirement || !trace)
		return !requirement;
	value = labels ? labels_get(labels, requirement->key) : NULL;
	quote = value ? "\"" : "";
	trace_add(
		trace, "policy \"%s\" does not match: %slabel \"%s\" is %s%.256s%s; it must %s%s%s",
		policy->name, selector == &policy->labels ? "" : "the namespace's ",
		requirement->key, quote, value ? value : "absent", quote, verbs[requirement->op],
		requirement->values.count > 1 ? "one of " : "", quoted(&requirement->values).text);
	return false;
}

bool match_admits(const struct policy *policy, const char *namespace)
{
	return strv_matches(&policy->namespaces, namespace) &&
	       !(policy->namespace_labels.count && text_equal(namespace, VFPLUG_LOCAL_NAMESPACE));
}

static void trace_namespace(const struct policy *policy, const char *namespace, struct strv *trace)
{
	if (strv_matches(&policy->namespaces, namespace))
		trace_add(trace,
			  "policy \"%s\" does not match: its namespaceSelector is only for pods",
			  policy->name);
	else
		trace_add(trace,
			  "policy \"%s\" does not match: namespace \"%.256s\" is not among %s",
			  policy->name, namespace, quoted(&policy->namespaces).text);
}

static const char *networks_of(const struct subject *subject)
{
	return subject->annotations ? labels_get(subject->annotations, VFPLUG_NETWORKS_ANNOTATION)
				    : NULL;
}

/* An annotation that cannot be read may mean any, so the pod is told what is wrong with it. */
static bool names_network(const struct policy *policy, const struct subject *subject,
			  struct strv *trace)
{
	CLEANUP(json_free) struct json *entries = NULL;

	if (networks_parse(networks_of(subject) ?: "", &entries, NULL) < 0)
		return true;
	for (size_t i = 0; i < json_length(entries); i++)
		if (networks_match(&policy->networks, json_at(entries, i), subject->namespace))
			return true;
	trace_add(trace,
		  "policy \"%s\" does not match: annotation " VFPLUG_NETWORKS_ANNOTATION
		  " names none of %s",
		  policy->name, quoted(&policy->networks).text);
	return false;
}

static bool is_named(const struct policy *policy, const struct subject *subject)
{
	const struct named_policies *named = subject->named;

	return named && (text_equal(named->policy ?: "", policy->name) ||
			 strv_contains(&named->of_pod, policy->name));
}

static bool is_asked_for(const struct policy *policy, const struct subject *subject,
			 struct strv *trace)
{
	const struct labels *labels =
		policy->live && subject->live_labels ? subject->live_labels : subject->labels;

	if (subject->held && strv_contains(subject->held, policy->name))
		return false;
	if (subject->named)
		return policy->cni && (is_named(policy, subject) ||
				       (!subject->named->entry && policy->networks.count > 0 &&
					names_network(policy, subject, trace)));
	if (policy_is_by_name(policy)) {
		trace_add(trace, "policy \"%s\" does not match: only a CNI call can ask for it",
			  policy->name);
		return false;
	}
	return holds(policy, &policy->labels, labels, trace) &&
	       (policy->networks.count == 0 || names_network(policy, subject, trace));
}

enum selection match_select(const struct policy *policy, const struct subject *subject,
			    struct strv *trace, struct error *doubt)
{
	const struct namespace_labels *namespace = &subject->namespace_labels;

	if (!match_admits(policy, subject->namespace)) {
		if (trace)
			trace_namespace(policy, subject->namespace, trace);
		return NOT_SELECTED;
	}
	/* Labels that may be out of date are enough to give nothing. */
	if ((policy->live && subject->without_live) || !is_asked_for(policy, subject, trace) ||
	    (namespace->labels &&
	     !holds(policy, &policy->namespace_labels, namespace->labels, trace)))
		return NOT_SELECTED;
	if (policy->undecided)
		return error_set(
			doubt, UNDECIDED,
			"cannot check policy \"%s\": its file has a nodeSelector, and the node's labels are not known",
			policy->name);
	if (policy->namespace_labels.count && (!namespace->labels || namespace->doubt))
		return error_set(
			doubt, UNDECIDED,
			"cannot check the namespaceSelector of policy \"%s\" for namespace \"%.256s\": %s",
			policy->name, subject->namespace,
			namespace->doubt ?: "its labels are not known");
	trace_add(trace, "policy \"%s\" matches", policy->name);
	return SELECTED;
}

bool match_policy(const struct policy *policy, const struct subject *subject, struct strv *trace)
{
	return match_select(policy, subject, trace, NULL) != NOT_SELECTED;
}

static bool is_served(const struct config *config, const struct subject *subject,
		      const struct json *entry)
{
	for (size_t i = 0; i < config->policy_count; i++)
		if (networks_match(&config->policies[i].networks, entry, subject->namespace) &&
		    match_policy(&config->policies[i], subject, NULL))
			return true;
	return false;
}

void match_trace_unserved(const struct config *config, const struct subject *subject,
			  struct strv *trace)
{
	CLEANUP(json_free) struct json *entries = NULL;
	struct listing listing = { 0 };

	if (networks_parse(networks_of(subject) ?: "", &entries, NULL) < 0)
		return;
	for (size_t i = 0; i < json_length(entries); i++)
		if (!is_served(config, subject, json_at(entries, i)))
			listing_add(&listing, "%s",
				    networks_title(json_at(entries, i), subject->namespace).text);
	if (listing.count > 0)
		trace_add(trace,
			  "no policy gives %s, which annotation " VFPLUG_NETWORKS_ANNOTATION
			  " names; that is left to Multus, if the node has it",
			  listing_text(&listing).text);
}

int plan_required_keys(const struct config *config, struct strv *keys)
{
	CLEANUP(lookup_clear) struct lookup known = { 0 };

	for (size_t i = 0; i < config->policy_count; i++) {
		const struct policy *policy = &config->policies[i];

		for (size_t j = 0; j < policy->labels.count; j++) {
			const struct requirement *requirement = &policy->labels.items[j];

			if (requirement_holds(requirement, NULL) ||
			    lookup_get(&known, requirement->key))
				continue;
			if (strv_add(keys, requirement->key) < 0 ||
			    lookup_set(&known, requirement->key, requirement) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

bool plan_admits(const struct config *config, const char *namespace)
{
	for (size_t i = 0; i < config->policy_count; i++)
		if (match_admits(&config->policies[i], namespace))
			return true;
	return false;
}

static int add_ifaces(struct plan *plan, const struct policy *policy,
		      const struct interface *interface, size_t count, struct error *error)
{
	if (count > VFPLUG_INTERFACES_MAX - plan->count)
		return error_set(
			error, -E2BIG,
			"policy \"%s\" brings the workload to %zu interfaces; the limit is %u",
			policy->name, plan->count + count, VFPLUG_INTERFACES_MAX);
	for (size_t i = 0; i < count; i++) {
		struct iface_request *iface = ARRAY_ADD(plan->ifaces, plan->count);

		if (!iface || settings_copy(&interface->settings, &iface->settings) < 0)
			return error_no_memory(error);
		iface->policy = policy;
		iface->interface = interface;
		iface->numa = interface->numa;
	}
	return 0;
}

static int add_requested(struct plan *plan, const struct policy *policy,
			 const struct interface *interface, const char *text, struct error *error)
{
	const struct pod_request *rules = &interface->request;
	CLEANUP(json_free) struct json *entries = NULL;
	const size_t first = plan->count;
	/* Each of the `rails` takes the one entry at its own place. A bond's legs share the first.
	 */
	const size_t skipped =
		interface->own_rail && !interface->settings.bond.leg ? interface->own_rail - 1 : 0;
	int r;

	r = annotation_parse(rules, text, &entries, error);
	if (r < 0)
		return error_prefix(error, r, "policy \"%s\" refuses annotation %s", policy->name,
				    rules->annotation);
	r = add_ifaces(plan, policy, interface,
		       interface->own_rail ? skipped < json_length(entries) : json_length(entries),
		       error);
	if (r < 0)
		return r;
	for (size_t i = 0; first + i < plan->count; i++) {
		r = annotation_apply(rules, json_at(entries, skipped + i),
				     &plan->ifaces[first + i].settings, error);
		if (r < 0)
			return error_prefix(error, r,
					    "policy \"%s\" refuses annotation %s, entry %zu",
					    policy->name, rules->annotation, skipped + i + 1);
		if (interface->settings.bond.leg == BOND_SECOND_LEG)
			settings_make_second_leg(&plan->ifaces[first + i].settings);
	}
	return 0;
}

static int add_interface(struct plan *plan, const struct policy *policy,
			 const struct interface *interface, const struct subject *subject,
			 struct strv *trace, struct error *error)
{
	const char *annotation = interface->request.annotation;
	const char *text = annotation && subject->annotations
				   ? labels_get(subject->annotations, annotation)
				   : NULL;
	const size_t first = plan->count;
	const int r = text ? add_requested(plan, policy, interface, text, error)
			   : add_ifaces(plan, policy, interface, interface->count, error);
	char rail[32] = "";

	if (r < 0)
		return r;
	if (interface->own_rail)
		TEXT_FORMAT(rail, "rail %u of ", interface->own_rail);
	trace_add(trace, "policy \"%s\" gives %zu from %spool \"%s\"%s%s", policy->name,
		  plan->count - first, rail, interface->pool,
		  text ? ", as asked in annotation " : "", text ? annotation : "");
	return 0;
}

static int add_interfaces(struct plan *plan, const struct policy *policy,
			  const struct subject *subject, struct strv *trace, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < policy->interface_count; i++)
		r = add_interface(plan, policy, &policy->interfaces[i], subject, trace, error);
	return r;
}

/* The whole policy, for the entry at that place of the annotation. */
static int add_network(struct plan *plan, const struct policy *policy, const struct json *entry,
		       size_t place, const struct subject *subject, struct strv *trace,
		       struct error *error)
{
	const struct network_title title = networks_title(entry, subject->namespace);
	const size_t first = plan->count;
	int r = add_interfaces(plan, policy, subject, trace, error);

	if (r < 0 || plan->count == first)
		return r;
	if (!plan->ifaces[first].settings.name[0])
		TEXT_FORMAT(plan->ifaces[first].settings.name, "net%zu", place);
	for (size_t i = first; i < plan->count; i++)
		if (text_replace(&plan->ifaces[i].network_title, title.text) < 0)
			return error_no_memory(error);
	r = networks_apply(entry, &plan->ifaces[first], error);
	return r < 0 ? error_prefix(error, r,
				    "policy \"%s\" refuses annotation " VFPLUG_NETWORKS_ANNOTATION
				    ", entry %zu",
				    policy->name, place)
		     : 0;
}

static int add_networks(struct plan *plan, const struct policy *policy,
			const struct subject *subject, struct strv *trace, struct error *error)
{
	CLEANUP(json_free) struct json *entries = NULL;
	int r = networks_parse(networks_of(subject) ?: "", &entries, error);

	if (r < 0)
		return error_prefix(error, r, "cannot read annotation " VFPLUG_NETWORKS_ANNOTATION);
	for (size_t i = 0; r == 0 && i < json_length(entries); i++)
		if (networks_match(&policy->networks, json_at(entries, i), subject->namespace))
			r = add_network(plan, policy, json_at(entries, i), i + 1, subject, trace,
					error);
	return r;
}

static int add_policy(struct plan *plan, const struct policy *policy, const struct subject *subject,
		      struct strv *trace, struct error *error)
{
	const enum selection selection = match_select(policy, subject, trace, error);
	const size_t first = plan->count;
	int r;

	if (selection != SELECTED)
		return selection == UNDECIDED ? -EACCES : 0;
	if (policy->networks.count > 0 && !is_named(policy, subject))
		return add_networks(plan, policy, subject, trace, error);
	r = add_interfaces(plan, policy, subject, trace, error);
	if (r < 0 || plan->count == first || !subject->named || !subject->named->entry)
		return r;
	r = networks_apply(subject->named->entry, &plan->ifaces[first], error);
	return r < 0 ? error_prefix(error, r, "policy \"%s\" refuses the pod's request",
				    policy->name)
		     : 0;
}

int match_callable(const struct config *config, const char *name, struct error *error)
{
	const struct policy *policy = config_policy(config, name);

	if (!policy)
		return error_set(error, -ENOENT, "this node has no policy \"%.256s\"", name);
	if (!policy->cni)
		return error_set(error, -EPERM,
				 "policy \"%s\" is not for CNI calls; that takes cni: true", name);
	return 0;
}

static int check_name(const struct config *config, const struct subject *subject, const char *name,
		      bool needed, struct error *error)
{
	const int r = match_callable(config, name, error);

	if (r == 0 && needed && !(subject->held && strv_contains(subject->held, name)) &&
	    !match_policy(config_policy(config, name), subject, NULL))
		return error_set(error, -EPERM, "policy \"%s\" is not for namespace \"%.256s\"",
				 name, subject->namespace);
	return r;
}

static int check_names(const struct config *config, const struct subject *subject,
		       struct error *error)
{
	const struct named_policies *named = subject->named;
	int r = named->policy ? check_name(config, subject, named->policy, named->entry, error) : 0;

	for (size_t i = 0; r == 0 && i < named->of_pod.count; i++)
		r = check_name(config, subject, named->of_pod.items[i], true, error);
	return r;
}

static int match_some(const struct config *config, const struct policy *policies, size_t count,
		      const struct subject *subject, struct strv *trace, struct plan *ret,
		      struct error *error)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };

	for (size_t i = 0; i < count; i++) {
		const int r = add_policy(&plan, &policies[i], subject, trace, error);

		if (r < 0)
			return r;
	}
	for (size_t i = 0; i < plan.count; i++) {
		const struct pool *pool = config_pool(config, plan.ifaces[i].interface->pool);

		if (pool && pool_absence(pool))
			return error_set(error, -ENODEV, "policy \"%s\" needs pool \"%s\", but %s",
					 plan.ifaces[i].policy->name, pool->name,
					 pool_absence(pool));
		plan.ifaces[i].pool = pool;
		plan.ifaces[i].numa_nodes = subject->numa_nodes;
		plan.ifaces[i].numa_unknown = subject->numa_unknown;
	}
	*ret = TAKE_STRUCT(plan);
	return 0;
}

int plan_match(const struct config *config, const struct subject *subject, struct strv *trace,
	       struct plan *ret, struct error *error)
{
	const int r = subject->named ? check_names(config, subject, error) : 0;

	if (r < 0)
		return r;
	if (config->policy_count == 0)
		trace_add(trace, "the configuration has no policies");
	return match_some(config, config->policies, config->policy_count, subject, trace, ret,
			  error);
}

int plan_match_one(const struct config *config, const struct policy *policy,
		   const struct subject *subject, struct plan *ret, struct error *error)
{
	return match_some(config, policy, 1, subject, NULL, ret, error);
}

void plan_clear(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		settings_clear(&plan->ifaces[i].settings);
		free(plan->ifaces[i].network_title);
	}
	free(plan->ifaces);
	*plan = (struct plan){ 0 };
}
