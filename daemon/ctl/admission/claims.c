/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/admission/claims.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/admission/demand.h"
#include "ctl/admission/objects.h"

/* Kubernetes' limit for one claim. */
#define REQUESTS_MAX 32
#define STEM_MAX 36

/* The name itself if Kubernetes takes it, and otherwise what it can of that, and a hash. */
static struct claim_name stem_of(const char *name)
{
	struct claim_name stem;
	char plain[STEM_MAX + 1];

	TEXT_COPY(plain, name);
	for (char *c = plain; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)tolower((unsigned char)*c) : '-';
	if (text_equal(plain, name) && !text_ends_with(name, "-"))
		TEXT_COPY(stem.text, name);
	else
		TEXT_FORMAT(stem.text, "%s-%08" PRIx32, plain, text_hash(TEXT_HASH_START, name));
	return stem;
}

struct claim_name claim_class(const char *pool)
{
	struct claim_name name;

	TEXT_FORMAT(name.text, "%s." DRA_DRIVER, stem_of(pool).text);
	return name;
}

static void add_request(struct json *requests, const char *name, const struct interface *interface,
			uint32_t rail)
{
	const struct vf_settings *vf = &interface->settings.vf;
	struct json *exactly = json_add_object(object_add_named(requests, name), "exactly");
	char text[128];

	json_add_text(exactly, "deviceClassName", claim_class(interface->pool).text);
	if (rail > 0) {
		struct json *selector = json_add_object(json_add_array(exactly, "selectors"), NULL);

		TEXT_FORMAT(text,
			    "device.attributes['" DRA_DRIVER "'].?rail.orValue(0) == %" PRIu32,
			    rail);
		json_add_text(json_add_object(selector, "cel"), "expression", text);
	}
	if (vf->present[VF_MIN_TX_RATE] && vf->value[VF_MIN_TX_RATE] > 0) {
		TEXT_FORMAT(text, "%" PRIu64 "M", (uint64_t)vf->value[VF_MIN_TX_RATE]);
		/* The scheduler does not find it under a qualified name. */
		json_add_text(json_add_object(json_add_object(exactly, "capacity"), "requests"),
			      "bandwidth", text);
	}
}

/* A request for each device and never a count, on which the scheduler of 1.34 can crash. */
static void add_interface(struct json *requests, struct json *constraints, const struct pool *pool,
			  const struct interface *interface, size_t number)
{
	struct json *apart = NULL;

	/* An interface gets at most one share of an HCA. */
	if (pool->mode == POOL_SHARED && interface->count > 1 && !interface_rail(interface, 0)) {
		struct json *constraint = json_add_object(constraints, NULL);

		json_add_text(constraint, "distinctAttribute", DRA_DRIVER "/pf");
		apart = json_add_array(constraint, "requests");
	}
	for (uint32_t i = 0; i < interface->count; i++) {
		char name[48];

		TEXT_FORMAT(name, "i%zu-%" PRIu32, number, i);
		add_request(requests, name, interface, interface_rail(interface, i));
		if (apart)
			json_add_text(apart, NULL, name);
	}
}

static int warn_of_request(const struct policy *policy, struct strv *warnings)
{
	char text[ERROR_MAX];

	TEXT_FORMAT(
		text,
		"policy \"%s\" takes a podRequest: a pod that asks for more than the policy's count and minTxRate must bring its own claim",
		policy->name);
	return strv_contains(warnings, text) ? 0 : strv_add(warnings, text);
}

static int fill_devices(struct claim *claim, const struct config *config, struct strv *warnings,
			struct error *error)
{
	CLEANUP(json_free) struct json *constraints = json_new_array();
	struct json *requests = json_add_array(claim->devices, "requests");

	for (size_t i = 0; i < claim->policy->interface_count; i++) {
		const struct interface *interface = &claim->policy->interfaces[i];
		const struct pool *pool = NULL;
		const int r = demand_find_pool(config, interface, &pool, error);

		if (r < 0)
			return r;
		if (!pool->dra)
			continue;
		if (json_length(requests) + interface->count > REQUESTS_MAX)
			return error_set(error, -E2BIG,
					 "a claim holds at most %d devices; split the policy",
					 REQUESTS_MAX);
		if (interface->request.annotation && warn_of_request(claim->policy, warnings) < 0)
			return error_no_memory(error);
		add_interface(requests, constraints, pool, interface, i);
	}
	if (json_length(constraints) > 0)
		json_add_shared(claim->devices, "constraints", constraints);
	return json_is_complete(constraints) ? 0 : error_no_memory(error);
}

static bool is_empty(const struct claim *claim)
{
	return json_length(json_get(claim->devices, "requests")) == 0;
}

static void claim_clear(struct claim *claim)
{
	free(claim->condition);
	json_free(&claim->devices);
	*claim = (struct claim){ 0 };
}

static int claim_fill(struct claim *claim, const struct config *config, struct strv *warnings,
		      struct error *error)
{
	CLEANUP(buffer_clear) struct buffer condition = { 0 };
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	const bool possible = cel_add_matched(&condition, claim->policy);
	const int r = possible ? fill_devices(claim, config, warnings, error) : 0;

	if (r < 0)
		return error_prefix(error, r, "policy \"%s\"", claim->policy->name);
	if (condition.failed || text_replace(&claim->condition, condition.data) < 0 ||
	    json_format(claim->devices, false, &text) < 0)
		return error_no_memory(error);
	TEXT_FORMAT(claim->name.text, "vfplug-%s", stem_of(claim->policy->name).text);
	TEXT_FORMAT(claim->template.text, "%s-%08" PRIx32, claim->name.text,
		    text_hash(TEXT_HASH_START, buffer_text(&text)));
	return 0;
}

static bool claims_agree(const struct claim *a, const struct claim *b)
{
	return (is_empty(a) && is_empty(b)) ||
	       (json_equal(a->devices, b->devices) && text_equal(a->condition, b->condition));
}

static int add_policy(struct claims *claims, const struct config *config,
		      const struct policy *policy, struct strv *warnings, struct error *error)
{
	CLEANUP(claim_clear)
	struct claim claim = { .policy = policy, .devices = json_new_object() };
	const int r = claim_fill(&claim, config, warnings, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < claims->count; i++)
		if (text_equal(claims->items[i].policy->name, policy->name))
			return claims_agree(&claims->items[i], &claim)
				       ? 0
				       : demand_differs(policy, error);
	if (ARRAY_APPEND(claims->items, claims->count, claim) < 0)
		return error_no_memory(error);
	claim = (struct claim){ 0 };
	return 0;
}

int claims_of_config(const struct config *config, struct claims *claims, struct strv *warnings,
		     struct error *error)
{
	for (size_t i = 0; i < config->policy_count; i++) {
		const int r = add_policy(claims, config, &config->policies[i], warnings, error);

		if (r < 0)
			return r;
	}
	for (size_t i = claims->count; i-- > 0;)
		if (is_empty(&claims->items[i])) {
			claim_clear(&claims->items[i]);
			ARRAY_REMOVE(claims->items, claims->count, i);
		}
	return 0;
}

void claims_clear(struct claims *claims)
{
	for (size_t i = 0; i < claims->count; i++)
		claim_clear(&claims->items[i]);
	free(claims->items);
	*claims = (struct claims){ 0 };
}
