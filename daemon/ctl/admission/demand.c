/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/admission/demand.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "vfplug.h"

#define SAME_EVERYWHERE \
	"a pod gets its requests before its node, so make them the same, or choose one node's with --node"

#define CEL_NAMESPACE_LABELS "namespaceLabels"

/* Appends the characters that the pattern matches on their own. */
static bool add_set(const char *pattern, struct buffer *regex)
{
	char set[sizeof(DNS_LABEL_ALPHABET)] = "";
	size_t count = 0;

	for (const char *c = DNS_LABEL_ALPHABET; *c; c++)
		if (fnmatch(pattern, (const char[]){ *c, '\0' }, 0) == 0)
			set[count++] = *c;
	if (count > 0)
		buffer_printf(regex, "[%s]", set);
	return count > 0;
}

/* A bracket expression ends at the first ']' with which it matches a single character. Asking
 * fnmatch() keeps its ranges, classes and escapes exactly. Returns what follows, or NULL. */
static const char *add_bracket(const char *start, struct buffer *regex)
{
	for (const char *end = strchr(start, ']'); end; end = strchr(end + 1, ']')) {
		CLEANUP(pointer_free) char *pattern = strndup(start, (size_t)(end + 1 - start));

		regex->failed |= !pattern;
		if (pattern && add_set(pattern, regex))
			return end + 1;
	}
	return NULL;
}

static const char *add_element(const char *at, struct buffer *regex)
{
	if (*at == '[')
		return add_bracket(at, regex);
	if (*at == '*' || *at == '?') {
		buffer_add_text(regex, *at == '*' ? ".*" : ".");
		return at + 1;
	}
	if (*at == '\\')
		at++;
	if (!*at || !strchr(DNS_LABEL_ALPHABET, *at))
		return NULL;
	buffer_add(regex, at, 1);
	return at + 1;
}

bool glob_to_regex(const char *glob, struct buffer *output)
{
	CLEANUP(buffer_clear) struct buffer regex = { 0 };

	while (glob && *glob)
		glob = add_element(glob, &regex);
	output->failed |= regex.failed;
	if (glob)
		buffer_add_text(output, buffer_text(&regex));
	return glob;
}

/* Only the characters of Kubernetes' labels stand for themselves. */
static void add_escaped(struct buffer *cel, const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		if ((*c < 0x80 && isalnum(*c)) || strchr("-_./", *c))
			buffer_add(cel, c, 1);
		else
			buffer_printf(cel, "\\x%02x", *c);
}

void cel_add_string(struct buffer *cel, const char *text)
{
	buffer_add_text(cel, "'");
	add_escaped(cel, text);
	buffer_add_text(cel, "'");
}

bool cel_add_namespaces(struct buffer *cel, const struct strv *globs)
{
	size_t count = 0;

	buffer_add_text(cel, "request.namespace.matches('^(");
	for (size_t i = 0; i < globs->count; i++) {
		CLEANUP(buffer_clear) struct buffer regex = { 0 };

		if (glob_to_regex(globs->items[i], &regex))
			buffer_printf(cel, "%s%s", count++ ? "|" : "", buffer_text(&regex));
		cel->failed |= regex.failed;
	}
	buffer_add_text(cel, ")$')");
	return count > 0;
}

static bool is_negated(const struct requirement *requirement)
{
	return requirement->op == LABEL_NOT_IN || requirement->op == LABEL_DOES_NOT_EXIST;
}

static void add_requirement(struct buffer *cel, const struct requirement *requirement,
			    const char *variable)
{
	buffer_add_text(cel, is_negated(requirement) ? " &&\n!(" : " &&\n(");
	cel_add_string(cel, requirement->key);
	buffer_printf(cel, " in variables.%s", variable);
	if (requirement->values.count > 0) {
		buffer_printf(cel, " && variables.%s[", variable);
		cel_add_string(cel, requirement->key);
		buffer_add_text(cel, "] in [");
		for (size_t i = 0; i < requirement->values.count; i++) {
			buffer_add_text(cel, i ? ", " : "");
			cel_add_string(cel, requirement->values.items[i]);
		}
		buffer_add_text(cel, "]");
	}
	buffer_add_text(cel, ")");
}

bool cel_add_admitted(struct buffer *cel, const struct policy *policy)
{
	const bool possible = cel_add_namespaces(cel, &policy->namespaces);

	for (size_t i = 0; i < policy->namespace_labels.count; i++)
		add_requirement(cel, &policy->namespace_labels.items[i], CEL_NAMESPACE_LABELS);
	return possible;
}

void cel_add_variables(struct json *variables, const struct config *config)
{
	for (size_t i = 0; i < config->policy_count; i++) {
		struct json *variable;

		if (config->policies[i].namespace_labels.count == 0)
			continue;
		variable = json_add_object(variables, NULL);
		json_add_text(variable, "name", CEL_NAMESPACE_LABELS);
		json_add_text(
			variable, "expression",
			"has(namespaceObject.metadata.labels) ? namespaceObject.metadata.labels : {}");
		return;
	}
}

bool cel_add_matched(struct buffer *cel, const struct policy *policy)
{
	/* A pod gets those by naming them, which its labels do not show. */
	bool possible = cel_add_admitted(cel, policy) && policy->networks.count == 0 &&
			!policy_is_by_name(policy);

	for (size_t i = 0; possible && i < policy->labels.count; i++) {
		const struct requirement *requirement = &policy->labels.items[i];

		/* The daemon takes this label off every pod. */
		if (text_equal(requirement->key, VFPLUG_NETNS_LABEL))
			possible = is_negated(requirement);
		else
			add_requirement(cel, requirement, "labels");
	}
	return possible;
}

static struct amount *find_amount(const struct demand *demand, const char *resource)
{
	for (size_t i = 0; i < demand->amount_count; i++)
		if (text_equal(demand->amounts[i].resource, resource))
			return &demand->amounts[i];
	return NULL;
}

static int add_amount(struct demand *demand, const struct pool *pool, const char *suffix,
		      uint64_t count)
{
	CLEANUP(buffer_clear) struct buffer resource = { 0 };
	struct amount *amount;

	if (count == 0)
		return 0;
	buffer_add_text(&resource, "'");
	add_escaped(&resource, pool->resource_prefix);
	buffer_add_text(&resource, "/");
	add_escaped(&resource, pool->name);
	buffer_printf(&resource, "%s'", suffix);
	if (resource.failed)
		return -ENOMEM;
	amount = find_amount(demand, resource.data);
	if (!amount)
		amount = ARRAY_ADD(demand->amounts, demand->amount_count);
	if (!amount)
		return -ENOMEM;
	amount->count += count;
	return text_replace(&amount->resource, resource.data);
}

int demand_find_pool(const struct config *config, const struct interface *interface,
		     const struct pool **ret, struct error *error)
{
	const struct pool *pool = config_pool(config, interface->pool);

	if (!pool)
		return error_set(error, -EINVAL, "no file has the pool \"%s\"", interface->pool);
	for (const struct pool *other = pool; other < config->pools + config->pool_count; other++)
		if (text_equal(other->name, pool->name) && other->dra != pool->dra)
			return error_set(
				error, -EINVAL,
				"pool \"%s\" uses DRA on some nodes only; " SAME_EVERYWHERE,
				pool->name);
	*ret = pool;
	return 0;
}

int demand_differs(const struct policy *policy, struct error *error)
{
	return error_set(
		error, -EINVAL,
		"policy \"%s\" has another match or other interfaces on some nodes; " SAME_EVERYWHERE,
		policy->name);
}

static int add_interface(struct demand *demand, const struct config *config,
			 const struct interface *interface, struct error *error)
{
	const struct vf_settings *vf = &interface->settings.vf;
	const uint64_t rate_mbps = vf->present[VF_MIN_TX_RATE] ? vf->value[VF_MIN_TX_RATE] : 0;
	const struct pool *pool = NULL;
	const int r = demand_find_pool(config, interface, &pool, error);
	uint64_t units;

	if (r < 0 || pool->dra)
		return r;
	for (const struct pool *other = pool; other < config->pools + config->pool_count; other++) {
		if (!text_equal(other->name, pool->name))
			continue;
		if (!text_equal(other->resource_prefix, pool->resource_prefix) ||
		    (rate_mbps > 0 && other->bandwidth_unit_mbps != pool->bandwidth_unit_mbps))
			return error_set(
				error, -EINVAL,
				"pool \"%s\" has another resourcePrefix or bandwidthUnit on some nodes; " SAME_EVERYWHERE,
				pool->name);
	}
	units = (rate_mbps + pool->bandwidth_unit_mbps - 1) / pool->bandwidth_unit_mbps;
	if (add_amount(demand, pool, "", interface->count) < 0 ||
	    add_amount(demand, pool, "-bandwidth", units * interface->count) < 0)
		return error_no_memory(error);
	return 0;
}

static void demand_clear(struct demand *demand)
{
	for (size_t i = 0; i < demand->amount_count; i++)
		free(demand->amounts[i].resource);
	free(demand->amounts);
	free(demand->policy);
	free(demand->condition);
	*demand = (struct demand){ 0 };
}

static int warn_of_request(const struct policy *policy, const struct interface *interface,
			   struct strv *warnings)
{
	char text[ERROR_MAX];

	TEXT_FORMAT(
		text,
		"policy \"%s\" takes a podRequest for pool \"%s\": its pods must write that pool's requests themselves",
		policy->name, interface->pool);
	return strv_contains(warnings, text) ? 0 : strv_add(warnings, text);
}

static int warn_of_live(const struct pool *pool, const struct policy *policy, struct strv *warnings)
{
	char text[ERROR_MAX];

	if (!policy->live || !pool || pool->require_request || pool->dra)
		return 0;
	TEXT_FORMAT(
		text,
		"policy \"%s\" is live: a pod that is labelled after its start takes from pool \"%s\" without a request, and so past any quota; requireRequest prevents that",
		policy->name, pool->name);
	return strv_contains(warnings, text) ? 0 : strv_add(warnings, text);
}

static int demand_of_policy(const struct config *config, const struct policy *policy,
			    struct demand *demand, struct strv *warnings, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer name = { 0 };
	CLEANUP(buffer_clear) struct buffer condition = { 0 };
	const bool possible = cel_add_matched(&condition, policy);
	int r = 0;

	add_escaped(&name, policy->name);
	if (name.failed || condition.failed || text_replace(&demand->policy, name.data) < 0 ||
	    text_replace(&demand->condition, condition.data) < 0)
		return error_no_memory(error);
	for (size_t i = 0; possible && r == 0 && i < policy->interface_count; i++) {
		const struct interface *interface = &policy->interfaces[i];
		const struct pool *pool = config_pool(config, interface->pool);

		if (warn_of_live(pool, policy, warnings) < 0)
			r = error_no_memory(error);
		else if (!interface->request.annotation || (pool && pool->dra))
			r = add_interface(demand, config, interface, error);
		else if (warn_of_request(policy, interface, warnings) < 0)
			r = error_no_memory(error);
	}
	return r < 0 ? error_prefix(error, r, "policy \"%s\"", policy->name) : 0;
}

static bool demands_agree(const struct demand *a, const struct demand *b)
{
	if (a->amount_count != b->amount_count)
		return false;
	for (size_t i = 0; i < a->amount_count; i++) {
		const struct amount *twin = find_amount(b, a->amounts[i].resource);

		if (!twin || twin->count != a->amounts[i].count)
			return false;
	}
	return a->amount_count == 0 || text_equal(a->condition, b->condition);
}

static int add_policy(struct demands *demands, const struct config *config,
		      const struct policy *policy, struct strv *warnings, struct error *error)
{
	CLEANUP(demand_clear) struct demand demand = { 0 };
	const int r = demand_of_policy(config, policy, &demand, warnings, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < demands->count; i++) {
		if (!text_equal(demands->items[i].policy, demand.policy))
			continue;
		return demands_agree(&demands->items[i], &demand) ? 0
								  : demand_differs(policy, error);
	}
	if (ARRAY_APPEND(demands->items, demands->count, demand) < 0)
		return error_no_memory(error);
	demand = (struct demand){ 0 };
	return 0;
}

int demands_of_config(const struct config *config, struct demands *demands, struct strv *warnings,
		      struct error *error)
{
	for (size_t i = 0; i < config->policy_count; i++) {
		const int r = add_policy(demands, config, &config->policies[i], warnings, error);

		if (r < 0)
			return r;
	}
	for (size_t i = demands->count; i-- > 0;)
		if (demands->items[i].amount_count == 0) {
			demand_clear(&demands->items[i]);
			ARRAY_REMOVE(demands->items, demands->count, i);
		}
	return 0;
}

void demands_clear(struct demands *demands)
{
	for (size_t i = 0; i < demands->count; i++)
		demand_clear(&demands->items[i]);
	free(demands->items);
	*demands = (struct demands){ 0 };
}
