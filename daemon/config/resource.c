/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <ctype.h>

#include "base/text.h"
#include "config/lookup.h"

/* The names that a pool goes by outside vfplug: its Kubernetes resources and its variables. */

/* Kubernetes validates a resource under its name in a quota, which has this in front. */
#define QUOTA_PREFIX "requests."
#define PREFIX_MAX (253 - (sizeof(QUOTA_PREFIX) - 1))
#define RESOURCE_NAME_MAX 63U
#define BANDWIDTH_SUFFIX "-bandwidth"

int config_read_resource_prefix(const struct value *value, void *target)
{
	const char *text = value_text(value);

	if (!scalar_is_domain(text) || strlen(text) > PREFIX_MAX)
		return value_expected(
			value,
			"a domain of up to %zu characters in lower case, such as example.com",
			PREFIX_MAX);
	if (text_ends_with(text, "kubernetes.io") || text_after(text, QUOTA_PREFIX))
		return value_expected(
			value,
			"a domain of your own, as Kubernetes reserves those that end in \"kubernetes.io\" or start with \"requests.\"");
	return scalar_store(value, text, target);
}

int draft_inherit_prefix(const struct draft *draft)
{
	struct config *config = draft->config;

	for (size_t i = 0; i < config->pool_count; i++)
		if (!config->pools[i].resource_prefix &&
		    text_replace(&config->pools[i].resource_prefix, config->resource_prefix) < 0)
			return error_no_memory(draft->error);
	return 0;
}

struct resource_name resource_name(const struct pool *pool, enum resource_kind kind)
{
	struct resource_name name;

	TEXT_FORMAT(name.text, "%s/%s%s", pool->resource_prefix ? pool->resource_prefix : "",
		    pool->name, kind == RESOURCE_BANDWIDTH ? BANDWIDTH_SUFFIX : "");
	return name;
}

static struct resource_name variable_name(const struct pool *pool, const char *suffix)
{
	struct resource_name name;

	TEXT_FORMAT(name.text, "%s%s", resource_name(pool, RESOURCE_SLOTS).text, suffix);
	for (char *c = name.text; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
	return name;
}

int draft_check_variables(const struct draft *draft)
{
	CLEANUP(lookup_clear) struct lookup variables = { 0 };

	for (size_t i = 0; i < draft->pool_count; i++) {
		const struct resource_name variable = variable_name(&draft->config->pools[i], "");
		const struct node *earlier = lookup_get(&variables, variable.text);
		const struct node *name = node_get(draft->pools[i], "name");

		if (earlier)
			return place_refuse(
				name->place, draft->error,
				"the pool %s would share its PCIDEVICE variable with %s at " PLACE_FORMAT
				"; names, with their resourcePrefix, must differ in more than case and punctuation",
				QUOTED(name->text), QUOTED(earlier->text),
				PLACE_ARGUMENTS(earlier->place));
		if (lookup_set(&variables, variable.text, name) < 0)
			return error_no_memory(draft->error);
	}
	/* Only a workload with devices of both pools is affected, so such files still load. */
	for (size_t i = 0; i < draft->pool_count; i++) {
		const struct pool *pool = &draft->config->pools[i];
		const struct node *other =
			lookup_get(&variables, variable_name(pool, "_INFO").text);

		if (other &&
		    draft_warn(
			    draft, other,
			    "the PCIDEVICE variable of the pool %s is also the _INFO variable of %s; rename one if a workload may get both",
			    QUOTED(other->text), QUOTED(pool->name)) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int check_advertised(struct lookup *resources, const struct pool *pool,
			    const struct node *name, struct error *error)
{
	const size_t length = strlen(pool->name);
	const size_t length_max = RESOURCE_NAME_MAX - strlen(BANDWIDTH_SUFFIX);

	if (!isalnum((unsigned char)pool->name[length - 1]))
		return place_refuse(
			name->place, error,
			"Kubernetes would refuse the resource %s; end the pool's name with a letter or digit",
			resource_name(pool, RESOURCE_SLOTS).text);
	if (length > length_max)
		return place_refuse(
			name->place, error,
			"Kubernetes would refuse the resource %s as too long; with sources.kubelet, a pool's name has up to %zu characters",
			resource_name(pool, RESOURCE_BANDWIDTH).text, length_max);
	for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
		const struct resource_name resource = resource_name(pool, kind);
		const struct node *earlier = lookup_get(resources, resource.text);

		if (earlier)
			return place_refuse(
				name->place, error,
				"the resource %s would belong both to this pool and to %s at " PLACE_FORMAT
				"; rename one of them",
				resource.text, QUOTED(earlier->text),
				PLACE_ARGUMENTS(earlier->place));
		if (lookup_set(resources, resource.text, name) < 0)
			return error_no_memory(error);
	}
	return 0;
}

int draft_check_resources(const struct draft *draft)
{
	CLEANUP(lookup_clear) struct lookup resources = { 0 };
	int r = 0;

	for (size_t i = 0; r == 0 && i < draft->pool_count; i++) {
		const struct pool *pool = &draft->config->pools[i];

		if (pool->dra)
			continue;
		if (draft->config->kubelet_dir)
			r = check_advertised(&resources, pool, node_get(draft->pools[i], "name"),
					     draft->error);
		else if (pool->require_request)
			r = place_refuse(
				node_find(draft->pools[i], "requireRequest")->key->place,
				draft->error,
				"requireRequest would refuse every pod, as requests are known only from the kubelet; add sources: {kubelet: true}, or remove it");
		else if (pool->require_bandwidth_request)
			r = place_refuse(
				node_find(draft->pools[i], "requireBandwidthRequest")->key->place,
				draft->error,
				"requireBandwidthRequest would refuse every pod with a minTxRate, as requests are known only from the kubelet; add sources: {kubelet: true}, or remove it");
	}
	return r;
}
