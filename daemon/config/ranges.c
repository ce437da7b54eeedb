/* SPDX-License-Identifier: Apache-2.0 */
#include "config/draft.h"

#include "base/array.h"
#include "base/text.h"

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

	if (prefix_parse(node_text(node_get(map, "subnet")), &subnet) < 0)
		return 0;
	range = ARRAY_ADD(ranges->items, ranges->count);
	if (!range)
		return -ENOMEM;
	*range = (struct range){ .settings = settings,
				 .subnet = node_get(map, "subnet"),
				 .position = ranges->count };
	if (ip_parse(node_text(node_get(map, "rangeStart")), &range->first) < 0)
		range->first = prefix_network(&subnet).ip;
	if (ip_parse(node_text(node_get(map, "rangeEnd")), &range->last) < 0)
		range->last = last_of(&subnet);
	return 0;
}

static int add_ranges(struct ranges *ranges, const struct settings *settings,
		      const struct node *ipam)
{
	const struct node *sets = node_get(ipam, "ranges");
	int r;

	if (!text_equal(node_text(node_get(ipam, "type")), "host-local"))
		return 0;
	r = add_range(ranges, settings, ipam);
	for (size_t i = 0; i < node_length(sets); i++)
		for (size_t j = 0; r == 0 && j < node_length(node_at(sets, i)); j++)
			r = add_range(ranges, settings, node_at(node_at(sets, i), j));
	return r;
}

static int compare_start(const void *a, const void *b)
{
	const struct range *first = a, *second = b;

	return (int)settings_vlan(first->settings) - (int)settings_vlan(second->settings) ?:
	       ip_order(&first->first, &second->first) ?:
	       (first->position > second->position) - (first->position < second->position);
}

int draft_warn_of_overlaps(const struct draft *draft)
{
	struct ranges ranges = { 0 };
	const struct node *const *maps = draft->interfaces;
	const struct range *furthest = NULL;
	int r = 0;

	for (size_t i = 0; i < draft->policy_count; i++) {
		const struct policy *policy = &draft->config->policies[i];

		for (size_t j = 0; r == 0 && j < policy->interface_count; j++)
			r = add_ranges(&ranges, &policy->interfaces[j].settings,
				       node_get(*maps++, "ipam"));
	}
	if (r < 0)
		r = error_no_memory(draft->error);
	else if (ranges.items)
		qsort(ranges.items, ranges.count, sizeof(*ranges.items), compare_start);
	for (size_t i = 0; r == 0 && i < ranges.count; i++) {
		const struct range *range = &ranges.items[i];
		const bool overlaps =
			furthest &&
			settings_vlan(furthest->settings) == settings_vlan(range->settings) &&
			ip_order(&range->first, &furthest->last) <= 0;

		if (overlaps && !text_equal(furthest->settings->network, range->settings->network))
			r = draft_warn(
				draft, range->subnet,
				"this range of network %s overlaps one of network %s, at " PLACE_FORMAT
				", and host-local keeps each network's addresses apart; if they are one network, give both interfaces the same network, and else ranges that do not overlap",
				QUOTED(range->settings->network),
				QUOTED(furthest->settings->network),
				PLACE_ARGUMENTS(furthest->subnet->place));
		if (!overlaps || ip_order(&range->last, &furthest->last) > 0)
			furthest = range;
	}
	free(ranges.items);
	return r;
}
