/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/admission/dra.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/admission/claims.h"
#include "ctl/admission/demand.h"
#include "ctl/admission/objects.h"
#include "ctl/admission/validation.h"

#define OBJECT_NAME "vfplug-dra"
#define NAMESPACE_LENGTH_MAX 63
#define SEPARATORS ", \t\n"

#define NOTHING_TO_ADD                                                                                                                                \
	"there is nothing to add, since no policy gives pods an interface from a pool that uses DRA; delete the MutatingAdmissionPolicy " OBJECT_NAME \
	" if you have one"

#define OWN_CLAIM "object.metadata.?annotations[?'vfplug.io/own-claim']"
#define PRESENT "object.spec.?resourceClaims.orValue([]).map(c, c.name)"

/* A container gets the hook that holds it by naming any one of its pod's claims. */
#define NAMED                                                             \
	"variables.own.hasValue() ? variables.own.value().split('/') :\n" \
	"size(variables.wanted) > 0 ? [variables.wanted[0].name] : ['']"
#define REFERENCE                                                         \
	"size(variables.named) > 1 ?\n"                                   \
	"{'name': variables.named[0], 'request': variables.named[1]} :\n" \
	"{'name': variables.named[0]}"
#define MISSING \
	"variables.wanted.filter(w, !variables.own.hasValue() && !(w.name in variables.present))"

#define ADD_CLAIMS                                                                            \
	"size(variables.missing) == 0 && !(variables.named[0] in variables.present) ? [] :\n" \
	"(size(variables.present) > 0 ? [] :\n"                                               \
	"  [JSONPatch{op: 'add', path: '/spec/resourceClaims', value: []}]) +\n"              \
	"variables.missing.map(w, JSONPatch{op: 'add', path: '/spec/resourceClaims/-', value: w})"

#define CLASSES                                                    \
	"dyn(object).spec.?devices.?requests.orValue([]).map(r,\n" \
	"  (has(r.exactly) ? [r.exactly] : r.?firstAvailable.orValue([])).map(e, e.deviceClassName))"

static bool is_namespace(const char *text)
{
	const size_t length = strlen(text);

	return length > 0 && length <= NAMESPACE_LENGTH_MAX && text[0] != '-' &&
	       text[length - 1] != '-' && strspn(text, DNS_LABEL_ALPHABET) == length;
}

int dra_read_namespaces(const char *list, struct strv *namespaces, struct error *error)
{
	CLEANUP(pointer_free) char *copy = strdup(list);
	char *rest = NULL;

	if (!copy)
		return error_no_memory(error);
	for (const char *name = strtok_r(copy, SEPARATORS, &rest); name;
	     name = strtok_r(NULL, SEPARATORS, &rest)) {
		if (!is_namespace(name))
			return error_set(
				error, -EINVAL,
				"--namespaces takes names of Kubernetes namespaces, such as ml,web, not '%s'",
				name);
		if (strv_add(namespaces, name) < 0)
			return error_no_memory(error);
	}
	return 0;
}

/* Returns its spec. */
static struct json *add_resource(struct json *items, const char *kind, const char *name,
				 const char *namespace)
{
	struct json *object = json_add_object(items, NULL);
	struct json *metadata;

	json_add_text(object, "apiVersion", "resource.k8s.io/v1");
	json_add_text(object, "kind", kind);
	metadata = json_add_object(object, "metadata");
	json_add_text(metadata, "name", name);
	json_add_text(metadata, "namespace", namespace);
	json_add_text(json_add_object(metadata, "labels"), "app.kubernetes.io/managed-by",
		      "vfplugctl");
	return json_add_object(object, "spec");
}

/* Whether it uses DRA, and no earlier one of its name does. */
static bool has_class(const struct config *config, const struct pool *pool)
{
	for (const struct pool *other = config->pools; other < pool; other++)
		if (other->dra && text_equal(other->name, pool->name))
			return false;
	return pool->dra;
}

static void add_class(struct json *items, const struct pool *pool)
{
	CLEANUP(buffer_clear) struct buffer cel = { 0 };
	struct json *spec = add_resource(items, "DeviceClass", claim_class(pool->name).text, NULL);
	struct json *selector = json_add_object(json_add_array(spec, "selectors"), NULL);

	buffer_add_text(&cel, "device.driver == '" DRA_DRIVER "' && device.attributes['" DRA_DRIVER
			      "'].pool == ");
	cel_add_string(&cel, pool->name);
	object_add_buffer(json_add_object(selector, "cel"), "expression", &cel);
}

static int warn_of_pattern(const struct policy *policy, const char *glob, struct strv *warnings)
{
	char text[ERROR_MAX];

	TEXT_FORMAT(
		text,
		"policy \"%s\" matches the namespaces \"%s\": list them with --namespaces, or their pods stay Pending for want of a claim template",
		policy->name, glob);
	return strv_add(warnings, text);
}

static int add_templates(struct json *items, const struct claim *claim, const struct strv *given,
			 struct strv *warnings)
{
	CLEANUP(strv_clear) struct strv candidates = { 0 };
	const struct strv *globs = &claim->policy->namespaces;
	int r = strv_add_all(&candidates, given);

	for (size_t i = 0; r == 0 && i < globs->count; i++) {
		CLEANUP(buffer_clear) struct buffer regex = { 0 };

		if (is_namespace(globs->items[i]))
			r = strv_add(&candidates, globs->items[i]);
		else if (given->count == 0 && glob_to_regex(globs->items[i], &regex))
			r = warn_of_pattern(claim->policy, globs->items[i], warnings);
	}
	strv_sort(&candidates);
	for (size_t i = 0; r == 0 && i < candidates.count; i++) {
		const char *name = candidates.items[i];
		struct json *spec;

		if (!strv_matches(globs, name) || (i && text_equal(name, candidates.items[i - 1])))
			continue;
		spec = add_resource(items, "ResourceClaimTemplate", claim->template.text, name);
		json_add_shared(json_add_object(spec, "spec"), "devices", claim->devices);
	}
	return r;
}

static void add_wanted(struct json *variables, const struct claims *claims)
{
	CLEANUP(buffer_clear) struct buffer cel = { 0 };

	/* A list, because a long chain of + would pass the parser's limit on depth. */
	buffer_add_text(&cel, "[");
	for (size_t i = 0; i < claims->count; i++)
		buffer_printf(&cel,
			      "%s?(%s) ?\n"
			      "  optional.of({'name': '%s', 'resourceClaimTemplateName': '%s'}) :\n"
			      "  optional.none()",
			      i ? ",\n" : "", claims->items[i].condition,
			      claims->items[i].name.text, claims->items[i].template.text);
	buffer_add_text(&cel, "]");
	object_add_buffer(object_add_named(variables, "wanted"), "expression", &cel);
}

static void add_references(struct buffer *cel, const char *list)
{
	buffer_printf(
		cel,
		" +\n"
		"object.spec.?%s.orValue([]).transformList(i, c,\n"
		"  !c.?resources.?claims.orValue([]).exists(r, r.name == variables.named[0]),\n"
		"  c.?resources.?claims.hasValue() ?\n"
		"  JSONPatch{op: 'add', path: '/spec/%s/' + string(i) + '/resources/claims/-',\n"
		"    value: variables.reference} :\n"
		"  JSONPatch{op: 'add', path: '/spec/%s/' + string(i) + '/resources/claims',\n"
		"    value: [variables.reference]})",
		list, list, list);
}

static void add_mutating(struct json *items, const struct claims *claims,
			 const struct config *all_nodes, const char *api_version)
{
	CLEANUP(buffer_clear) struct buffer cel = { 0 };
	struct json *variables = NULL;
	struct json *spec =
		object_add_mutating(items, OBJECT_NAME, api_version, all_nodes, &variables);

	add_wanted(variables, claims);
	object_add_expression(variables, "own", OWN_CLAIM);
	object_add_expression(variables, "present", PRESENT);
	object_add_expression(variables, "missing", MISSING);
	object_add_expression(variables, "named", NAMED);
	object_add_expression(variables, "reference", REFERENCE);
	buffer_add_text(&cel, ADD_CLAIMS);
	add_references(&cel, "containers");
	add_references(&cel, "initContainers");
	object_add_mutation(spec, &cel);
}

/* The daemon refuses such a claim too, but by then the scheduler has set its devices aside. */
static void add_validating(struct json *items, const struct config *config)
{
	struct json *spec = object_add_validating(items, OBJECT_NAME);
	struct json *rules =
		json_add_array(json_add_object(spec, "matchConstraints"), "resourceRules");
	struct json *variables = json_add_array(spec, "variables");
	struct json *validations = json_add_array(spec, "validations");

	object_add_rule(rules, "resource.k8s.io", "CREATE", "resourceclaims");
	cel_add_variables(variables, config);
	object_add_expression(variables, "classes", CLASSES);
	for (const struct pool *pool = config->pools; pool < config->pools + config->pool_count;
	     pool++) {
		CLEANUP(buffer_clear) struct buffer cel = { 0 };
		const struct claim_name name = claim_class(pool->name);

		if (!has_class(config, pool))
			continue;
		buffer_printf(&cel, "!variables.classes.exists(names, '%s' in names)", name.text);
		validation_add(validations, config, pool, &cel, "claim", name.text);
	}
}

int dra_add_objects(struct json *items, const struct config *config, const struct config *all_nodes,
		    const struct strv *namespaces, const char *api_version, struct strv *warnings,
		    struct error *error)
{
	CLEANUP(claims_clear) struct claims claims = { 0 };
	const int r = claims_of_config(config, &claims, warnings, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < all_nodes->pool_count; i++)
		if (has_class(all_nodes, &all_nodes->pools[i]))
			add_class(items, &all_nodes->pools[i]);
	for (size_t i = 0; i < claims.count; i++)
		if (add_templates(items, &claims.items[i], namespaces, warnings) < 0)
			return error_no_memory(error);
	if (claims.count > 0)
		add_mutating(items, &claims, all_nodes, api_version);
	else if (strv_add(warnings, NOTHING_TO_ADD) < 0)
		return error_no_memory(error);
	add_validating(items, all_nodes);
	return 0;
}
