/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/prefilter.h"

#include "base/text.h"
#include "plan/plan.h"

/* Every workload has it. */
#define NO_NEED 0

static uint16_t hash(const char *key, const char *value)
{
	const uint32_t whole = text_hash(text_hash(TEXT_HASH_START, key), value);

	return (uint16_t)(1 + whole % (PREFILTER_SIZE - 1));
}

uint16_t prefilter_hash_name(const char *policy)
{
	return hash("policy ", policy);
}

static uint16_t label_of(const struct policy *policy)
{
	uint16_t need = NO_NEED;

	for (size_t i = 0; i < policy->labels.count; i++) {
		const struct requirement *requirement = &policy->labels.items[i];

		if (requirement->op == LABEL_IN && requirement->values.count == 1)
			need = hash(requirement->key, requirement->values.items[0]);
		else if (need == NO_NEED && !requirement_holds(requirement, NULL))
			need = hash(requirement->key, "");
	}
	return need;
}

static uint16_t namespace_of(const struct policy *policy)
{
	const struct strv *globs = &policy->namespaces;

	return globs->count == 1 && !strpbrk(globs->items[0], "*?[\\")
		       ? hash("namespace ", globs->items[0])
		       : NO_NEED;
}

struct prefilter_key prefilter_key(const struct policy *policy)
{
	return (struct prefilter_key){ prefilter_hash_name(policy->name), namespace_of(policy),
				       label_of(policy) };
}

static void add_labels(struct prefilter *filter, const struct labels *labels)
{
	for (size_t i = 0; labels && i < labels->count; i++) {
		filter->has[hash(labels->items[i].key, "")] = true;
		filter->has[hash(labels->items[i].key, labels->items[i].value)] = true;
	}
}

void prefilter_init(struct prefilter *filter, const struct subject *subject)
{
	*filter = (struct prefilter){ .has[NO_NEED] = true };
	filter->has[hash("namespace ", subject->namespace)] = true;
	add_labels(filter, subject->labels);
	add_labels(filter, subject->live_labels);
}
