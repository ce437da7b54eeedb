/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* A node's devices and a plan, for the tests of plan_choose(). */
#include "base/error.h"
#include "base/text.h"
#include "plan/plan.h"
#include "unit.h"
#include "vfplug.h"

struct node {
	struct hardware hardware[VFPLUG_DEVICES_MAX];
	struct candidate candidates[VFPLUG_DEVICES_MAX];
	char holders[VFPLUG_DEVICES_MAX][16];
	size_t count;
	struct policy policy;
	struct interface groups[VFPLUG_INTERFACES_MAX];
	size_t group_count;
	struct iface_request ifaces[VFPLUG_INTERFACES_MAX];
	struct plan plan;
	struct error error;
};

static inline void node_forget_wants(struct node *node)
{
	node->group_count = 0;
	node->plan = (struct plan){ .ifaces = node->ifaces };
}

static inline void node_reset(struct node *node)
{
	node->count = 0;
	node->policy.name = "p";
	node_forget_wants(node);
}

static inline void node_add(struct node *node, const char *pool, unsigned int pf,
			    enum availability availability)
{
	const size_t i = node->count++;

	node->hardware[i] = (struct hardware){ .is_vf = true, .numa_node = -1 };
	TEXT_FORMAT(node->hardware[i].id, "d%zu", i);
	TEXT_FORMAT(node->hardware[i].pf_pci, "%u", pf);
	TEXT_FORMAT(node->holders[i], "ml/w%zu", i);
	node->candidates[i] = (struct candidate){ .hardware = &node->hardware[i],
						  .pool = pool,
						  .availability = availability,
						  .holder = node->holders[i],
						  .reason = "no carrier" };
}

static inline void node_want(struct node *node, const char *pool, enum placement placement,
			     uint32_t count)
{
	struct interface *group = &node->groups[node->group_count++];

	*group = (struct interface){ .pool = (char *)pool, .count = count, .placement = placement };
	while (count--)
		node->ifaces[node->plan.count++] = (struct iface_request){ .policy = &node->policy,
									   .interface = group,
									   .candidate = SIZE_MAX };
}

/* These apply to the requests of the last interface. */
static inline void node_want_rate(struct node *node, uint32_t rate_mbps)
{
	for (size_t i = 1; i <= node->groups[node->group_count - 1].count; i++) {
		struct vf_settings *vf = &node->ifaces[node->plan.count - i].settings.vf;

		vf->present[VF_MIN_TX_RATE] = true;
		vf->value[VF_MIN_TX_RATE] = rate_mbps;
	}
}

static inline void node_want_numa(struct node *node, enum numa_policy numa, uint64_t nodes)
{
	for (size_t i = 1; i <= node->groups[node->group_count - 1].count; i++) {
		node->ifaces[node->plan.count - i].numa = numa;
		node->ifaces[node->plan.count - i].numa_nodes = nodes;
	}
}

static inline int node_choose(struct node *node)
{
	return plan_choose(&node->plan, node->candidates, node->count, NULL, &node->error);
}
