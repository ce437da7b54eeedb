/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include "base/buffer.h"
#include "base/cpus.h"
#include "base/text.h"
#include "model/tuning.h"

#define FEATURES_MAX 64U
#define FEATURE_NAME_MAX 32U

static int ensure_tuning(const struct value *value, struct tuning **tuning)
{
	if (!*tuning)
		*tuning = calloc(1, sizeof(**tuning));
	return *tuning ? 0 : error_no_memory(value->error);
}

/* That of the group whose key the value is under. */
static int read_tunable(const struct value *value, enum tunable_group group, struct tuning **tuning)
{
	const int r = ensure_tuning(value, tuning);

	for (size_t i = 0; r == 0 && i < TUNABLE_COUNT; i++) {
		struct tunable_values *numbers = &(*tuning)->numbers;

		if (tunables[i].group != group || !text_equal(tunables[i].key, value->field->key))
			continue;
		numbers->present[i] = true;
		return (tunables[i].is_flag ? scalar_read_choice
					    : scalar_read_number)(value, &numbers->value[i]);
	}
	return r;
}

int config_read_link_size(const struct value *value, void *target)
{
	return read_tunable(value, TUNE_LINK, target);
}

struct group_target {
	enum tunable_group group;
	struct tuning **tuning;
};

static int read_in_group(const struct value *value, void *target)
{
	const struct group_target *own = target;

	return read_tunable(value, own->group, own->tuning);
}

static int read_group(const struct value *value, void *target)
{
	struct group_target own = { .tuning = target };
	struct field fields[TUNABLE_COUNT + 1] = { 0 };
	size_t count = 0;

	while (!text_equal(tunable_group_name(own.group), value->field->key))
		own.group++;
	for (size_t i = 0; i < TUNABLE_COUNT; i++)
		if (tunables[i].group == own.group)
			fields[count++] =
				(struct field){ tunables[i].key, read_in_group, .max = INT32_MAX,
						.choices = scalar_booleans };
	return schema_read(value, fields, &own);
}

static int add_feature(const struct value *value, const struct node_pair *pair,
		       struct tuning **tuning)
{
	const char *name = pair->key->text;
	const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_");
	bool on;
	int r;

	if (length == 0 || length > FEATURE_NAME_MAX || name[length])
		return place_refuse(
			pair->key->place, value->error,
			"%s is not a feature; expected a name that ethtool -k prints, such as rx-gro-hw",
			QUOTED(name));
	if (!scalar_to_bool(node_text(pair->value), &on))
		return place_refuse(pair->value->place, value->error,
				    "the feature %s cannot be %s; expected true or false", name,
				    node_describe(pair->value).text);
	r = ensure_tuning(value, tuning);
	if (r == 0 && labels_set(&(*tuning)->features, name, on ? "on" : "off") < 0)
		r = error_no_memory(value->error);
	return r;
}

static int read_features(const struct value *value, void *target)
{
	int r = 0;

	if (value->node->kind != NODE_MAP && node_length(value->node) > 0)
		return value_expected(value, "a map, such as {gro: false}");
	if (value->node->pair_count > FEATURES_MAX)
		return value_refuse(value, "too many features; the limit is %u", FEATURES_MAX);
	for (size_t i = 0; r == 0 && i < value->node->pair_count; i++)
		r = add_feature(value, &value->node->pairs[i], target);
	return r;
}

const struct field config_ethtool_fields[] = {
	{ "channels", .read = read_group },
	{ "rings", .read = read_group },
	{ "coalesce", .read = read_group },
	{ "features", .read = read_features },
	{ 0 },
};

int config_read_irq_affinity(const struct value *value, void *target)
{
	CLEANUP(buffer_clear) struct buffer written = { 0 };
	CLEANUP(buffer_clear) struct buffer list = { 0 };
	struct tuning **tuning = target;
	struct cpus cpus;
	const int r = ensure_tuning(value, tuning);

	if (r < 0)
		return r;
	(*tuning)->irqs_follow_workload = node_words_match(value_text(value), "workload");
	if ((*tuning)->irqs_follow_workload)
		return 0;
	for (size_t i = 0; i < node_length(value->node); i++)
		buffer_printf(&written, "%s,",
			      node_text(node_at(value->node, i))[0]
				      ? node_text(node_at(value->node, i))
				      : "?");
	if (cpus_parse(buffer_text(&written), &cpus) < 0 || cpus_count(&cpus) == 0)
		return value_expected(value, "workload, or a list of CPUs such as \"2-5,8\"");
	cpus_format(&cpus, &list);
	if (written.failed || list.failed)
		return error_no_memory(value->error);
	return scalar_store(value, list.data, &(*tuning)->irq_cpus);
}

/* The first of the keys that the map has, or NULL. */
static const struct node *first_key(const struct node *map, const char *const *keys)
{
	for (; *keys; keys++)
		if (node_find(map, *keys))
			return node_find(map, *keys)->key;
	return NULL;
}

int draft_check_tuning(const struct draft *draft, const struct pool *pool, const struct node *map)
{
	static const char *const of_card[] = { "channels", "rings", "coalesce", "irqAffinity",
					       NULL };
	const struct node *key =
		first_key(map, of_card) ?: first_key(node_get(map, "ethtool"), of_card);

	if (key && pool->mode == POOL_SHARED)
		return place_refuse(
			key->place, draft->error,
			"%s is a setting of the whole card, and %s is a shared pool; remove it, and set it on the host",
			key->text, QUOTED(pool->name));
	if (pool->device_type != DEVICE_TYPE_VFIO)
		return 0;
	key = key ?: first_key(node_get(map, "ethtool"), (const char *const[]){ "features", NULL });
	for (size_t i = 0; !key && i < TUNABLE_COUNT; i++)
		if (tunables[i].group == TUNE_LINK)
			key = first_key(map, (const char *const[]){ tunables[i].key, NULL });
	if (!key)
		return 0;
	return place_refuse(
		key->place, draft->error,
		"%s needs a kernel interface, and the devices of %s are bound to vfio-pci; remove it, and set it in the application",
		key->text, QUOTED(pool->name));
}
