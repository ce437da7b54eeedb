/* SPDX-License-Identifier: Apache-2.0 */
#include "store/lease_nodes.h"

#include "base/text.h"
#include "kernel/pci/vfio.h"

static void add(struct lease_nodes *nodes, const struct device_node *node)
{
	if (node->path[0])
		nodes->items[nodes->count++] = *node;
}

struct lease_nodes lease_nodes(const struct lease *lease)
{
	struct lease_nodes nodes = { .count = 0 };

	for (enum rdma_node i = 0; i < RDMA_NODE_COUNT; i++)
		add(&nodes, &lease->rdma.device.nodes[i]);
	if (lease_has_user_driver(lease)) {
		add(&nodes, &vfio_container_node);
		add(&nodes, &lease->group_node);
	}
	if (lease->vhost_net) {
		add(&nodes, &vhost_net_node);
		add(&nodes, &tun_node);
	}
	return nodes;
}

bool lease_nodes_equal(const struct lease *a, const struct lease *b)
{
	const struct lease_nodes first = lease_nodes(a), second = lease_nodes(b);

	for (size_t i = 0; first.count == second.count && i < first.count; i++)
		if (!text_equal(first.items[i].path, second.items[i].path) ||
		    first.items[i].major != second.items[i].major ||
		    first.items[i].minor != second.items[i].minor)
			return false;
	return first.count == second.count;
}
