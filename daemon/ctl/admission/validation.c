/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/admission/validation.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/admission/demand.h"
#include "ctl/admission/objects.h"

/* The scheduler counts a plain init container's too. Limits are enough: the API server has refused
 * a request for an extended resource that has no equal limit. */
#define LIMITS                                                                     \
	"(object.spec.containers +\n"                                              \
	"  (has(object.spec.initContainers) ? object.spec.initContainers : []))\n" \
	".filter(c, has(c.resources) && has(dyn(c.resources).limits))\n"           \
	".map(c, dyn(c.resources).limits)"

static bool uses_pool(const struct policy *policy, const struct pool *pool)
{
	for (size_t i = 0; i < policy->interface_count; i++)
		if (text_equal(policy->interfaces[i].pool, pool->name))
			return true;
	return false;
}

static void add_admitted(struct buffer *cel, const struct config *config, const struct pool *pool)
{
	CLEANUP(strv_clear) struct strv globs = { 0 };

	for (size_t i = 0; i < config->policy_count; i++) {
		const struct strv *own = &config->policies[i].namespaces;

		if (!uses_pool(&config->policies[i], pool))
			continue;
		if (config->policies[i].namespace_labels.count > 0) {
			cel_add_admitted(cel, &config->policies[i]);
			buffer_add_text(cel, " ||\n");
			continue;
		}
		for (size_t j = 0; j < own->count; j++)
			if (!strv_contains(&globs, own->items[j]))
				cel->failed |= strv_add(&globs, own->items[j]) < 0;
	}
	/* Without a glob that can match, it asks for the empty name, which no namespace has. */
	cel_add_namespaces(cel, &globs);
}

void validation_add(struct json *validations, const struct config *config, const struct pool *pool,
		    struct buffer *cel, const char *object, const char *resource)
{
	struct json *validation = json_add_object(validations, NULL);
	char message[ERROR_MAX];

	buffer_add_text(cel, " ||\n");
	add_admitted(cel, config, pool);
	object_add_buffer(validation, "expression", cel);
	TEXT_FORMAT(message,
		    "the %s requests %s, but no vfplug policy admits its namespace to pool %s",
		    object, resource, pool->name);
	json_add_text(validation, "message", message);
	json_add_text(validation, "reason", "Forbidden");
}

static void add_validation(struct json *validations, const struct config *config,
			   const struct pool *pool, const char *resource)
{
	CLEANUP(buffer_clear) struct buffer cel = { 0 };

	buffer_add_text(&cel, "!variables.limits.exists(l, ");
	cel_add_string(&cel, resource);
	buffer_add_text(&cel, " in l && l[");
	cel_add_string(&cel, resource);
	buffer_add_text(&cel, "] != '0')");
	validation_add(validations, config, pool, &cel, "pod", resource);
}

void validation_fill(struct json *spec, const struct config *config)
{
	CLEANUP(strv_clear) struct strv done = { 0 };
	struct json *rules, *variables, *validations;

	/* Host-network and mirror pods too: they get no device, but the scheduler counts them. */
	rules = json_add_array(json_add_object(spec, "matchConstraints"), "resourceRules");
	object_add_rule(rules, "", "CREATE", "pods");
	object_add_rule(rules, "", "UPDATE", "pods/resize");
	variables = json_add_array(spec, "variables");
	cel_add_variables(variables, config);
	object_add_expression(variables, "limits", LIMITS);
	validations = json_add_array(spec, "validations");
	for (size_t i = 0; i < config->pool_count; i++)
		for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
			const struct pool *pool = &config->pools[i];
			const struct resource_name name = resource_name(pool, kind);

			if (pool->dra || (kind == RESOURCE_BANDWIDTH && pool->mode != POOL_SRIOV) ||
			    strv_contains(&done, name.text))
				continue;
			if (strv_add(&done, name.text) < 0)
				json_add(validations, NULL, NULL);
			add_validation(validations, config, pool, name.text);
		}
}
