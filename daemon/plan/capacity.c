/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/capacity.h"

#include <errno.h>

#include "base/text.h"
#include "model/driver.h"
#include "plan/plan.h"
#include "plan/select.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static const char *pf_of(const struct candidate *candidate)
{
	const struct hardware *hardware = candidate->hardware;

	if (candidate->share_of)
		return candidate->share_of;
	return hardware->is_vf ? hardware->pf_pci : hardware->id;
}

static const char *pf_name_of(const struct candidate *candidate)
{
	const struct hardware *hardware = candidate->hardware;

	if (!candidate->share_of && hardware->is_vf && hardware->pf_name[0])
		return hardware->pf_name;
	return pf_of(candidate);
}

/* No pool has an empty name. */
static const char *pool_of(const struct candidate *candidate)
{
	return candidate->pool ? candidate->pool : "";
}

/* Zero for two of one group. */
static int compare_kinds(const struct candidate *a, const struct candidate *b)
{
	return strcmp(pf_of(a), pf_of(b)) ?: strcmp(pool_of(a), pool_of(b)) ?: COMPARE(a->hardware->numa_node, b->hardware->numa_node) ?: COMPARE(a->nearness, b->nearness) ?: COMPARE(a->pin, b->pin);
}

static int compare_members(const void *left, const void *right)
{
	const struct candidate *a = *(const struct candidate *const *)left;
	const struct candidate *b = *(const struct candidate *const *)right;

	return compare_kinds(a, b) ?: COMPARE(a->availability, b->availability) ?: COMPARE(a, b);
}

static int compare_groups(const void *left, const void *right)
{
	const struct device_group *a = left, *b = right;

	return strcmp(a->pool, b->pool) ?: COMPARE(a->members, b->members);
}

static void count_member(struct device_group *group, const struct candidate *member)
{
	struct pf_capacity *pf = group->pf;

	group->member_count++;
	if (member->rail < group->rail)
		group->rail = member->rail;
	group->shares |= member->share_of != NULL;
	group->free += member->availability == CANDIDATE_FREE;
	group->soon += member->availability == CANDIDATE_SOON;
	group->taken += member->availability == CANDIDATE_TAKEN;
	pf->open +=
		member->availability == CANDIDATE_FREE || member->availability == CANDIDATE_SOON;
	pf->booked_mbps += member->booked_mbps;
	if (member->availability == CANDIDATE_SOON)
		pf->soon_mbps += member->booked_mbps;
	if (member->pf_speed_mbps && (!pf->speed_mbps || member->pf_speed_mbps < pf->speed_mbps))
		pf->speed_mbps = member->pf_speed_mbps;
}

static unsigned lacks_of(const struct candidate *candidate)
{
	const struct hardware *hardware = candidate->hardware;

	if (!hardware->is_vf || candidate->share_of)
		return 0;
	return driver_traits(candidate->pf_driver, hardware->link_type)->lacks;
}

static void make_groups(struct capacity *capacity, size_t count)
{
	struct device_group *group = NULL;
	struct pf_capacity *pf = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct candidate *member = capacity->members[i];

		if (!pf || !text_equal(pf_of(capacity->members[i - 1]), pf_of(member))) {
			pf = &capacity->pfs[capacity->pf_count++];
			*pf = (struct pf_capacity){ .name = pf_name_of(member) };
		}
		if (!group || compare_kinds(group->members[0], member) != 0) {
			group = &capacity->groups[capacity->group_count++];
			*group = (struct device_group){ .pool = pool_of(member),
							.pf = pf,
							.numa_node = member->hardware->numa_node,
							.nearness = member->nearness,
							.pin = member->pin,
							.rail = RAIL_NONE,
							.lacks = lacks_of(member),
							.members = &capacity->members[i] };
			pf->group_count++;
		}
		count_member(group, member);
	}
}

/* A pool's groups are in the order of their PFs' addresses, whatever state the devices are in. */
static void number_rails(struct capacity *capacity)
{
	const struct device_group *last = NULL;

	for (size_t i = 0; i < capacity->group_count; i++) {
		struct device_group *group = &capacity->groups[i];

		if (group->rail != RAIL_BY_ADDRESS)
			continue;
		group->rail = last && text_equal(last->pool, group->pool)
				      ? last->rail + (last->pf != group->pf)
				      : 1;
		last = group;
	}
}

int capacity_gather(const struct candidate *candidates, size_t count, struct capacity *ret)
{
	CLEANUP(capacity_clear) struct capacity capacity = { 0 };

	capacity.members = reallocarray(NULL, count + 1, sizeof(*capacity.members));
	capacity.pfs = reallocarray(NULL, count + 1, sizeof(*capacity.pfs));
	capacity.groups = reallocarray(NULL, count + 1, sizeof(*capacity.groups));
	if (!capacity.members || !capacity.pfs || !capacity.groups)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		capacity.members[i] = &candidates[i];
	qsort(capacity.members, count, sizeof(*capacity.members), compare_members);
	make_groups(&capacity, count);
	qsort(capacity.groups, capacity.group_count, sizeof(*capacity.groups), compare_groups);
	number_rails(&capacity);
	*ret = TAKE_STRUCT(capacity);
	return 0;
}

struct pool_capacity capacity_of_pool(const struct capacity *capacity, const char *pool)
{
	size_t first = 0, end;

	while (first < capacity->group_count && !text_equal(capacity->groups[first].pool, pool))
		first++;
	end = first;
	while (end < capacity->group_count && text_equal(capacity->groups[end].pool, pool))
		end++;
	return (struct pool_capacity){ &capacity->groups[first], end - first };
}

void capacity_reset(struct capacity *capacity)
{
	for (size_t i = 0; i < capacity->group_count; i++) {
		struct device_group *group = &capacity->groups[i];

		group->planned = 0;
		group->pf->planned_mbps = 0;
		group->pf->ifaces = 0;
	}
}

void capacity_clear(struct capacity *capacity)
{
	free(capacity->members);
	free(capacity->pfs);
	free(capacity->groups);
	*capacity = (struct capacity){ 0 };
}

size_t group_left(const struct device_group *group, bool soon)
{
	const size_t usable = group->free + (soon ? group->soon : 0);

	return usable > group->planned ? usable - group->planned : 0;
}

uint32_t pf_room_mbps(const struct pf_capacity *pf, bool soon)
{
	const uint64_t used = pf->booked_mbps - (soon ? pf->soon_mbps : 0) + pf->planned_mbps;

	/* A link that came back slower can be overbooked. */
	return used < pf->speed_mbps ? pf->speed_mbps - (uint32_t)used : 0;
}
