/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/allocation.h"

#include <ctype.h>

#include "base/array.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/match.h"
#include "plan/plan.h"
#include "sources/dra/names.h"

#define DIGITS_MAX 18
#define EXPONENT_MAX 99

static int read_suffix(const char *text, int *exponent, unsigned *shift)
{
	static const char decimal[] = "num kMGTPE", binary[] = "KMGTPE";
	const char *found = text[0] && text[0] != ' ' ? strchr(decimal, text[0]) : NULL;
	uint64_t power;

	if (!text[0])
		return 0;
	if (found && !text[1]) {
		*exponent += 3 * (int)(found - decimal - 3);
		return 0;
	}
	found = strchr(binary, text[0]);
	if (found && text_equal(text + 1, "i")) {
		*shift = 10 * (unsigned)(found - binary + 1);
		return 0;
	}
	if (tolower((unsigned char)text[0]) != 'e' ||
	    text_to_u64(text + 1 + (text[1] == '+' || text[1] == '-'), 10, EXPONENT_MAX, &power) <
		    0)
		return -EINVAL;
	*exponent += text[1] == '-' ? -(int)power : (int)power;
	return 0;
}

int quantity_to_mbps(const char *text, uint32_t *ret)
{
	unsigned __int128 value = 0;
	unsigned digits = 0, shift = 0;
	int exponent = -6;
	bool fraction = false;

	for (text += *text == '+'; isdigit((unsigned char)*text) || (*text == '.' && !fraction);
	     text++) {
		if (*text == '.') {
			fraction = true;
		} else if (++digits <= DIGITS_MAX) {
			value = value * 10 + (unsigned)(*text - '0');
			exponent -= fraction;
		} else {
			exponent += !fraction;
		}
	}
	if (digits == 0 || read_suffix(text, &exponent, &shift) < 0)
		return -EINVAL;
	value <<= shift;
	for (; exponent < 0; exponent++)
		value /= 10;
	for (; exponent > 0 && value <= UINT32_MAX; exponent--)
		value *= 10;
	*ret = value > UINT32_MAX ? UINT32_MAX : (uint32_t)value;
	return 0;
}

static const char *text_at(const struct json *object, const char *key)
{
	return json_get_text(object, key) ?: "";
}

/* A slice's pool is "NODE/POOL/PF". */
static const struct pool *pool_of(const struct config *config, const char *node, const char *name)
{
	for (size_t i = 0; i < config->pool_count; i++) {
		char prefix[2 * KUBE_NAME_SIZE];

		TEXT_FORMAT(prefix, "%s/%s/", node, dns_label(config->pools[i].name).text);
		if (text_after(name, prefix))
			return &config->pools[i];
	}
	return NULL;
}

static bool is_of_node(const char *node, const char *name)
{
	const char *rest = text_after(name, node);

	return rest && rest[0] == '/';
}

static int read_grant(const struct json *result, const struct config *config, const char *node,
		      struct grant *grant, struct error *error)
{
	const char *bandwidth = json_get_text(json_get(result, "consumedCapacity"), "bandwidth");
	const struct pool *pool;

	if (JSON_GET_CHARS(result, "request", grant->request) < 0 ||
	    JSON_GET_CHARS(result, "pool", grant->slice_pool) < 0 ||
	    JSON_GET_CHARS(result, "device", grant->device) < 0 ||
	    (json_get(result, "shareID") &&
	     JSON_GET_CHARS(result, "shareID", grant->share_id) < 0) ||
	    (bandwidth && quantity_to_mbps(bandwidth, &grant->mbps) < 0))
		return error_set(error, -EBADMSG, "its allocation is malformed");
	if (json_is_true(json_get(result, "adminAccess")))
		return error_set(error, -EPERM,
				 "its request %s has adminAccess, and a device has only one owner",
				 grant->request);
	pool = pool_of(config, node, grant->slice_pool);
	if (!pool)
		return error_set(error, is_of_node(node, grant->slice_pool) ? -ENODEV : -ENODATA,
				 "its device is of %s, which is no pool of this node",
				 grant->slice_pool);
	TEXT_COPY(grant->pool, pool->name);
	return 0;
}

static int read_consumer(const struct json *consumers, const char *pod_uid, struct claim *claim,
			 struct error *error)
{
	const struct json *pod = json_length(consumers) == 1 ? json_at(consumers, 0) : NULL;

	for (size_t i = 0; pod_uid && i < json_length(consumers); i++)
		if (text_equal(text_at(json_at(consumers, i), "uid"), pod_uid))
			pod = json_at(consumers, i);
	if (!pod)
		return error_set(
			error, -EPERM,
			"it is reserved for %zu pods, and an interface is in exactly one; use a ResourceClaimTemplate",
			json_length(consumers));
	if (!text_equal(text_at(pod, "resource"), "pods") || text_at(pod, "apiGroup")[0] ||
	    JSON_GET_CHARS(pod, "uid", claim->pod_uid) < 0 ||
	    JSON_GET_CHARS(pod, "name", claim->pod_name) < 0)
		return error_set(error, -EPERM, "it is reserved for something that is no pod");
	return 0;
}

int allocation_read(const struct json *object, const struct config *config, const char *node,
		    const char *pod_uid, struct claim *claim, struct error *error)
{
	const struct json *metadata = json_get(object, "metadata");
	const struct json *status = json_get(object, "status");
	const struct json *results =
		json_get(json_get(json_get(status, "allocation"), "devices"), "results");

	if (JSON_GET_CHARS(metadata, "uid", claim->uid) < 0 || !claim_uid_is_valid(claim->uid) ||
	    JSON_GET_CHARS(metadata, "namespace", claim->namespace) < 0 ||
	    JSON_GET_CHARS(metadata, "name", claim->name) < 0 ||
	    json_length(results) > CLAIM_GRANTS_MAX)
		return error_set(error, -EBADMSG, "it is malformed");
	for (size_t i = 0; i < json_length(results); i++) {
		struct grant *grant;
		int r;

		if (!text_equal(text_at(json_at(results, i), "driver"), DRA_DRIVER))
			continue;
		grant = ARRAY_ADD(claim->grants, claim->grant_count);
		r = grant ? read_grant(json_at(results, i), config, node, grant, error)
			  : error_no_memory(error);
		if (r < 0)
			return r;
	}
	if (claim->grant_count == 0)
		return error_set(error, -ENODATA, "no device of " DRA_DRIVER " is allocated to it");
	return read_consumer(json_get(status, "reservedFor"), pod_uid, claim, error);
}

static bool gives_pool(const struct policy *policy, const char *pool)
{
	for (size_t i = 0; i < policy->interface_count; i++)
		if (text_equal(policy->interfaces[i].pool, pool))
			return true;
	return policy->undecided;
}

/* A CNI call may yet ask for it by name. */
static bool may_match(const struct policy *policy, const struct subject *subject)
{
	return match_policy(policy, subject, NULL) ||
	       (policy->cni && match_admits(policy, subject->namespace));
}

/* The core has the last word, when it also knows the namespace's labels. */
static int check_policies(const struct json *metadata, const struct config *config,
			  const struct claim *claim, struct error *error)
{
	CLEANUP(labels_clear) struct labels labels = { 0 };
	CLEANUP(labels_clear) struct labels annotations = { 0 };
	const struct subject subject = { .namespace = claim->namespace,
					 .labels = &labels,
					 .annotations = &annotations };

	if (json_to_labels(json_get(metadata, "labels"), &labels) < 0 ||
	    json_to_labels(json_get(metadata, "annotations"), &annotations) < 0 ||
	    labels_set(&labels, "io.kubernetes.pod.name", claim->pod_name) < 0 ||
	    labels_set(&labels, "io.kubernetes.pod.namespace", claim->namespace) < 0 ||
	    labels_set(&labels, "io.kubernetes.pod.uid", claim->pod_uid) < 0)
		return 0;
	for (size_t i = 0; i < claim->grant_count; i++) {
		bool allowed = false;

		for (size_t j = 0; !allowed && j < config->policy_count; j++)
			allowed = gives_pool(&config->policies[j], claim->grants[i].pool) &&
				  may_match(&config->policies[j], &subject);
		if (!allowed)
			return error_set(
				error, -EPERM,
				"no policy gives pool %s to pod %s/%s, by its namespace and labels; a claim is no permission",
				claim->grants[i].pool, claim->namespace, claim->pod_name);
	}
	return 0;
}

/* Whether an entry of that name stands for one of the claims. */
static bool resolves(const struct json *entries, const char *name, const struct strv *claims)
{
	for (size_t i = 0; i < json_length(entries); i++)
		if (text_equal(text_at(json_at(entries, i), "name"), name) &&
		    strv_contains(claims, text_at(json_at(entries, i), "resourceClaimName")))
			return true;
	return false;
}

static bool names_claim(const struct json *pod, const struct json *container,
			const struct strv *claims)
{
	const struct json *status = json_get(pod, "status");
	const struct json *named = json_get(json_get(container, "resources"), "claims");
	const struct json *extended = json_get(status, "extendedResourceClaimStatus");
	const struct json *mappings = json_get(extended, "requestMappings");

	for (size_t i = 0; i < json_length(named); i++) {
		const char *name = text_at(json_at(named, i), "name");

		if (resolves(json_get(json_get(pod, "spec"), "resourceClaims"), name, claims) ||
		    resolves(json_get(status, "resourceClaimStatuses"), name, claims))
			return true;
	}
	for (size_t i = 0; i < json_length(mappings); i++)
		if (text_equal(text_at(json_at(mappings, i), "containerName"),
			       text_at(container, "name")))
			return strv_contains(claims, text_at(extended, "resourceClaimName"));
	return false;
}

static int check_containers(const struct json *pod, const char *key, const struct strv *claims,
			    struct error *error)
{
	const struct json *containers = json_get(json_get(pod, "spec"), key);

	for (size_t i = 0; i < json_length(containers); i++)
		if (!names_claim(pod, json_at(containers, i), claims))
			return error_set(
				error, -EPERM,
				"container %.63s does not name it in resources.claims, and so could start without its interfaces; name it there, or set sources.dra.everyContainer to false",
				text_at(json_at(containers, i), "name"));
	return 0;
}

int allocation_check_pod(const struct json *pod, const struct config *config,
			 const struct claim *claim, const struct strv *claims, struct error *error)
{
	const struct json *metadata = json_get(pod, "metadata");
	int r;

	if (!text_equal(text_at(metadata, "uid"), claim->pod_uid))
		return error_set(error, -ESTALE, "it is reserved for an earlier pod named %s",
				 claim->pod_name);
	if (json_is_true(json_get(json_get(pod, "spec"), "hostNetwork")))
		return error_set(error, -EPERM,
				 "its pod is on the host's network, which never gets a device");
	r = check_policies(metadata, config, claim, error);
	if (r < 0 || !config->dra_every_container)
		return r;
	return check_containers(pod, "initContainers", claims, error)
		       ?: check_containers(pod, "containers", claims, error);
}
