/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include "base/array.h"
#include "base/text.h"
#include "vfplug.h"

#define POLICY_NAME_MAX 253U

static int check_against_earlier(const struct value *value, const struct policy *policy)
{
	const struct interface *last = &policy->interfaces[policy->interface_count - 1];
	uint32_t total = last->count;

	for (const struct interface *other = policy->interfaces; other < last; other++) {
		total += other->count;
		if (last->settings.name[0] && text_equal(last->settings.name, other->settings.name))
			return value_refuse_key(
				value, "name",
				"the policy has two interfaces named %s; each needs a name of its own",
				QUOTED(last->settings.name));
	}
	if (total > VFPLUG_INTERFACES_MAX)
		return value_refuse_key(value, "count",
					"this makes %u interfaces; the limit is %u per workload",
					total, VFPLUG_INTERFACES_MAX);
	return 0;
}

static struct interface *new_interface(const struct value *value, struct policy *policy)
{
	struct draft *draft = value->draft;

	if (ARRAY_APPEND(draft->interfaces, draft->interface_count, value->node) < 0)
		return NULL;
	return ARRAY_ADD(policy->interfaces, policy->interface_count);
}

static int add_second_leg(const struct value *value, struct policy *policy)
{
	struct interface *second = new_interface(value, policy);

	if (!second)
		return error_no_memory(value->error);
	return config_make_second_leg(value, second - 1, second)
		       ?: check_against_earlier(value, policy);
}

static int add_interface(const struct value *value, struct policy *policy)
{
	struct interface *interface = new_interface(value, policy);
	int r;

	if (!interface)
		return error_no_memory(value->error);
	r = config_read_interface(value, interface) ?: check_against_earlier(value, policy);
	return r == 0 && interface->settings.bond.leg ? add_second_leg(value, policy) : r;
}

static int add_entry(const struct value *value, void *target)
{
	return node_find(value->node, "rails") ? config_add_rails(value, target, add_interface)
					       : add_interface(value, target);
}

static int add_namespace(const struct value *value, void *target)
{
	const int r = scalar_add_word(value, target);

	if (r < 0 || strchr(value->node->text, '[') ||
	    !strpbrk(value->node->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		return r;
	return value_warn(value, "%s matches no pod, since their namespaces are in lower case",
			  QUOTED(value->node->text));
}

static int add_network(const struct value *value, void *target)
{
	const char *text = value_text(value), *slash = strchr(text, '/');

	if (strpbrk(text, "@,") ||
	    (slash && (slash == text || !slash[1] || strchr(slash + 1, '/'))))
		return value_expected(value,
				      "NAME, for one in the pod's namespace, or NAMESPACE/NAME");
	return scalar_add_word(value, target);
}

static const struct field match_fields[] = {
	{ "namespaces", add_namespace, offsetof(struct policy, namespaces), .each = true },
	{ "namespaceSelector", config_read_label_selector,
	  .offset = offsetof(struct policy, namespace_labels) },
	{ "networks", add_network, offsetof(struct policy, networks), .each = true },
	{ "matchLabels", config_read_match_labels, .offset = offsetof(struct policy, labels) },
	{ "matchExpressions", config_add_expression, offsetof(struct policy, labels),
	  .each = true },
	{ 0 },
};

static int read_match(const struct value *value, void *target)
{
	struct policy *policy = target;
	const int r = schema_read(value, match_fields, policy);
	const bool written = node_find(value->node, "namespaces");

	if (r == 0 && policy->networks.count == 0 && node_find(value->node, "networks"))
		return value_refuse_key(
			value, "networks",
			"networks is empty in match; expected those that pods name, or no such key");
	if (r < 0 || policy->namespaces.count > 0)
		return r;
	if (!written && policy->namespace_labels.count > 0)
		return scalar_append(value, "*", &policy->namespaces);
	return value_refuse_key(
		value, "namespaces",
		"namespaces is %s in match; expected those that may use the policy, " VFPLUG_LOCAL_NAMESPACE
		" for workloads outside Kubernetes, or \"*\" for all",
		written ? "empty" : "missing");
}

static int read_live(const struct value *value, void *target)
{
	const int r = scalar_read_bool(value, target);

	if (*(bool *)target)
		draft_need_api(value->draft, value->node, value->field->key);
	return r;
}

static const struct field fields[] = {
	{ "name", scalar_read_name, offsetof(struct policy, name), .max = POLICY_NAME_MAX,
	  .required = "a name for messages to refer to" },
	{ "live", read_live, .offset = offsetof(struct policy, live) },
	{ "cni", scalar_read_bool, .offset = offsetof(struct policy, cni) },
	{ "match", read_match, .required = "a map with namespaces, and usually matchLabels" },
	{ "interfaces", add_entry, .each = true,
	  .required = "at least one, such as [{pool: NAME}]" },
	{ 0 },
};

static void clear_interfaces(struct policy *policy)
{
	while (policy->interface_count > 0)
		config_clear_interface(&policy->interfaces[--policy->interface_count]);
}

int config_add_policy(const struct value *value, void *target)
{
	struct config *config = target;
	struct draft *draft = value->draft;
	struct policy *policy = ARRAY_ADD(config->policies, config->policy_count);
	int r;

	if (!policy || ARRAY_APPEND(draft->policies, draft->policy_count, value->node) < 0)
		return error_no_memory(value->error);
	r = schema_read(value, fields, policy);
	if (r == 0 && policy->live && (policy->cni || policy->networks.count > 0))
		r = value_refuse_key(value, "live",
				     "a live policy follows labels, and cannot have %s; remove one",
				     policy->cni ? "cni" : "match.networks");
	policy->undecided = draft->file_selection == UNDECIDED;
	if (r == 0 && policy->undecided) {
		draft->interface_count -= policy->interface_count;
		clear_interfaces(policy);
	}
	return r;
}

const struct policy *config_policy(const struct config *config, const char *name)
{
	for (size_t i = 0; i < config->policy_count; i++)
		if (text_equal(config->policies[i].name, name))
			return &config->policies[i];
	return NULL;
}

void config_clear_policy(struct policy *policy)
{
	label_selector_clear(&policy->labels);
	label_selector_clear(&policy->namespace_labels);
	clear_interfaces(policy);
	free(policy->name);
	strv_clear(&policy->namespaces);
	strv_clear(&policy->networks);
	free(policy->interfaces);
}
