/* SPDX-License-Identifier: Apache-2.0 */
#include "config/ranges.h"

#include "base/array.h"
#include "base/text.h"
#include "config/draft.h"
#include "config/schema.h"

struct range {
	struct ip first;
	struct ip last;
	const struct settings *settings;
	const struct node *subnet;
	size_t position;
};

struct ranges {
	struct range *items;
	size_t count;
};

/* NULL unless the node is a map with that key. */
static const struct node *member(const struct node *map, const char *key)
{
	const struct node_pair *pair = map && map->kind == NODE_MAP ? node_find(map, key) : NULL;

	return pair ? pair->value : NULL;
}

static const char *member_text(const struct node *map, const char *key)
{
	const struct node *node = member(map, key);

	return node && node->kind == NODE_SCALAR ? node->text : "";
}

static struct ip last_of(const struct prefix *subnet)
{
	struct ip last = subnet->ip;

	for (size_t bit = subnet->length; bit < 8 * ip_size(&last); bit++)
		last.bytes[bit / 8] |= 0x80 >> bit % 8;
	return last;
}

/* What makes no sense is the plugin's to refuse. */
static int add_range(struct ranges *ranges, const struct settings *settings, const struct node *map)
{
	struct prefix subnet;
	struct range *range;

	if (prefix_parse(member_text(map, "subnet"), &subnet) < 0)
		return 0;
	range = ARRAY_ADD(ranges->items, ranges->count);
	if (!range)
		return -ENOMEM;
	*range = (struct range){ .settings = settings,
				 .subnet = member(map, "subnet"),
				 .position = ranges->count };
	if (ip_parse(member_text(map, "rangeStart"), &range->first) < 0)
		range->first = prefix_network(&subnet).ip;
	if (ip_parse(member_text(map, "rangeEnd"), &range->last) < 0)
		range->last = last_of(&subnet);
	return 0;
}

static int add_ranges(struct ranges *ranges, const struct settings *settings,
		      const struct node *ipam)
{
	const struct node *sets = member(ipam, "ranges");
	int r;

	if (!text_equal(member_text(ipam, "type"), "host-local"))
		return 0;
	r = add_range(ranges, settings, ipam);
	for (size_t i = 0; sets && i < node_length(sets); i++)
		for (size_t j = 0; r == 0 && j < node_length(node_at(sets, i)); j++)
			r = add_range(ranges, settings, node_at(node_at(sets, i), j));
	return r;
}

static int compare_ip(const struct ip *a, const struct ip *b)
{
	return a->family != b->family ? a->family - b->family
				      : memcmp(a->bytes, b->bytes, ip_size(a));
}

static int compare_start(const void *a, const void *b)
{
	const struct range *first = a, *second = b;

	return (int)settings_vlan(first->settings) - (int)settings_vlan(second->settings) ?:
	       compare_ip(&first->first, &second->first) ?:
	       (first->position > second->position) - (first->position < second->position);
}

static int warn(struct draft *draft, const struct range *range, const struct range *other,
		struct error *error)
{
	const struct value value = { .node = range->subnet, .draft = draft, .error = error };

	return value_warn(
		&value,
		"this range of network %s overlaps one of network %s, at " PLACE_FORMAT
		", and host-local keeps each network's addresses apart; if they are one network, give both interfaces the same network, and else ranges that do not overlap",
		QUOTED(range->settings->network), QUOTED(other->settings->network),
		PLACE_ARGUMENTS(other->subnet->place));
}

int ranges_warn_of_overlaps(struct draft *draft, struct error *error)
{
	struct ranges ranges = { 0 };
	const struct range *furthest = NULL;
	int r = 0;

	for (size_t i = 0; i < draft->policy_count; i++) {
		const struct policy *policy = &draft->config->policies[i];

		for (size_t j = 0; r == 0 && j < policy->interface_count; j++)
			r = add_ranges(&ranges, &policy->interfaces[j].settings,
				       member(node_at(member(draft->policies[i], "interfaces"), j),
					      "ipam"));
	}
	if (r < 0)
		r = error_no_memory(error);
	else if (ranges.items)
		qsort(ranges.items, ranges.count, sizeof(*ranges.items), compare_start);
	for (size_t i = 0; r == 0 && i < ranges.count; i++) {
		const struct range *range = &ranges.items[i];
		const bool overlaps =
			furthest &&
			settings_vlan(furthest->settings) == settings_vlan(range->settings) &&
			compare_ip(&range->first, &furthest->last) <= 0;

		if (overlaps && !text_equal(furthest->settings->network, range->settings->network))
			r = warn(draft, range, furthest, error);
		if (!overlaps || compare_ip(&range->last, &furthest->last) > 0)
			furthest = range;
	}
	free(ranges.items);
	return r;
}
