/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/nodes.h"

#include "base/json.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/pool.h"

/* Every pool's are compared with every other's. */
#define NODE_LABELS_MAX 32U

static void give(struct import *import, size_t first, const struct json *selector)
{
	reader_has_memory(&import->reader, json_is_complete(selector));
	for (size_t i = first; i < import->pool_count; i++)
		for (struct json_member member = { 0 }; json_next(selector, &member);) {
			struct import_pool *pool = &import->pools[i];

			pool->nodes = pool->nodes ?: json_new_object();
			json_add_shared(pool->nodes, member.key, member.value);
			reader_has_memory(&import->reader, json_is_complete(pool->nodes));
		}
}

static void read_labels(const struct source_value *labels, struct json *selector)
{
	struct json *kept = source_is_set(labels) ? json_add_object(selector, "matchLabels") : NULL;
	struct source_value value;
	const char *key;

	/* A label whose value is null is still asked for, as an empty one. */
	for (size_t i = 0; source_next(labels, &i, &key, &value);)
		json_add_text(kept, key, source_text(&value) ?: "");
	for (size_t i = 0; kept && i < labels->node->pair_count; i++)
		if (node_is_null(labels->node->pairs[i].value))
			json_add_text(kept, labels->node->pairs[i].key->text, "");
	if (kept && labels->node->pair_count > NODE_LABELS_MAX)
		source_fail(labels, "too many labels; the limit is %u", NODE_LABELS_MAX);
}

/* False if a nodeSelector cannot say the same. */
static bool read_affinity(const struct source_value *affinity, struct json *selector)
{
	const struct source_value required =
		source_take(affinity, "requiredDuringSchedulingIgnoredDuringExecution");
	const struct source_value terms = source_take(&required, "nodeSelectorTerms");
	struct source_value term, expressions;

	if (source_length(&terms) != 1)
		return source_length(&terms) == 0;
	term = source_at(&terms, 0);
	expressions = source_take(&term, "matchExpressions");
	if (!source_is_set(&expressions) || source_take(&term, "matchFields").node)
		return false;
	for (size_t i = 0; i < source_length(&expressions); i++) {
		const struct source_value expression = source_at(&expressions, i);
		const char *operator= source_need_text(&expression, "operator");

		if (text_equal(operator, "Gt") || text_equal(operator, "Lt"))
			return false;
	}
	source_copy(&expressions, selector, "matchExpressions");
	return true;
}

void import_nodes_read(struct import *import, size_t first, const struct source_value *spec)
{
	const struct source_value labels = source_take(spec, "nodeSelector");
	const struct source_value affinity = source_take(spec, "nodeAffinity");
	CLEANUP(json_free) struct json *selector = json_new_object();

	if (first == import->pool_count) {
		source_drop(&labels, "there is no pool for it");
		source_drop(&affinity, "there is no pool for it");
		return;
	}
	read_labels(&labels, selector);
	if (!read_affinity(&affinity, selector)) {
		for (size_t i = first; i < import->pool_count; i++)
			import_pool_leave_out(
				import, &import->pools[i], affinity.origin,
				"a nodeSelector is one term of labels, without Gt or Lt; write a pool of this name for each term");
		source_ignore(&affinity);
	}
	give(import, first, selector);
}

void import_nodes_name(struct import *import, size_t first, const char *node)
{
	CLEANUP(json_free) struct json *selector = json_new_object();

	json_add_text(json_add_object(selector, "matchLabels"), "kubernetes.io/hostname", node);
	give(import, first, selector);
}

void import_nodes_copy(struct import *import, size_t first, const struct import_pool *from)
{
	if (from->nodes)
		give(import, first, from->nodes);
}

bool import_nodes_equal(const struct import_pool *a, const struct import_pool *b)
{
	return a->nodes && b->nodes ? json_equal(a->nodes, b->nodes) : a->nodes == b->nodes;
}

bool import_nodes_apart(const struct import_pool *a, const struct import_pool *b)
{
	const struct json *labels = json_get(a->nodes, "matchLabels");

	for (struct json_member label = { 0 }; json_next(labels, &label);) {
		const struct json *other = json_get(json_get(b->nodes, "matchLabels"), label.key);

		if (other && !json_equal(label.value, other))
			return true;
	}
	return false;
}
