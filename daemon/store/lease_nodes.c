/* SPDX-License-Identifier: Apache-2.0 */
#include "store/lease_nodes.h"

#include <errno.h>

#include "base/json.h"
#include "base/text.h"
#include "kernel/pci/vfio.h"

static const char *const rdma_node_keys[RDMA_NODE_COUNT] = {
	[RDMA_NODE_UVERBS] = "uverbs",
	[RDMA_NODE_UMAD] = "umad",
	[RDMA_NODE_CM] = "rdma_cm",
};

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

static void node_to_json(const struct device_node *node, struct json *parent, const char *key)
{
	struct json *object;

	if (!node->path[0])
		return;
	object = json_add_object(parent, key);
	json_add_text(object, "path", node->path);
	json_add_u64(object, "major", node->major);
	json_add_u64(object, "minor", node->minor);
}

static bool read_node(const struct json *parent, const char *key, struct device_node *node)
{
	const struct json *object = json_get(parent, key);

	return !object || (JSON_GET_CHARS(object, "path", node->path) == 0 && node->path[0] &&
			   json_get_u32(object, "major", &node->major) == 0 &&
			   json_get_u32(object, "minor", &node->minor) == 0);
}

static void rdma_to_json(const struct lease_rdma *rdma, struct json *object)
{
	const struct rdma_device *device = &rdma->device;

	json_add_text(object, "name", device->name);
	json_add_u64(object, "index", device->index);
	json_add_u64(object, "port", device->port);
	json_add_u64(object, "node_guid", device->node_guid);
	json_add_text(object, "pci", device->pci);
	for (enum rdma_node i = 0; i < RDMA_NODE_COUNT; i++)
		node_to_json(&device->nodes[i], object, rdma_node_keys[i]);
	json_add_bool(object, "moved", rdma->moved);
	json_add_bool(object, "needs_active_port", rdma->needs_active_port);
	json_add_u64(object, "hca_handles", rdma->limits.hca_handles);
	json_add_u64(object, "hca_objects", rdma->limits.hca_objects);
	json_add_u64(object, "guid", rdma->port.guid);
	json_add_text(object, "state", rdma->port.state);
	json_add_strv(object, "gids", &rdma->port.gids);
}

static int rdma_from_json(const struct json *object, struct lease_rdma *rdma)
{
	struct rdma_device *device = &rdma->device;

	if (JSON_GET_CHARS(object, "name", device->name) < 0 || !device->name[0] ||
	    strchr(device->name, '/') || JSON_GET_CHARS(object, "pci", device->pci) < 0 ||
	    JSON_GET_CHARS(object, "state", rdma->port.state) < 0 ||
	    json_get_u32(object, "index", &device->index) < 0 ||
	    json_get_u32(object, "port", &device->port) < 0 ||
	    json_get_u64(object, "node_guid", &device->node_guid) < 0 ||
	    json_get_u64(object, "guid", &rdma->port.guid) < 0 ||
	    json_get_u32(object, "hca_handles", &rdma->limits.hca_handles) < 0 ||
	    json_get_u32(object, "hca_objects", &rdma->limits.hca_objects) < 0)
		return -EINVAL;
	for (enum rdma_node i = 0; i < RDMA_NODE_COUNT; i++)
		if (!read_node(object, rdma_node_keys[i], &device->nodes[i]))
			return -EINVAL;
	rdma->moved = json_is_true(json_get(object, "moved"));
	rdma->needs_active_port = json_is_true(json_get(object, "needs_active_port"));
	return json_to_strv(json_get(object, "gids"), &rdma->port.gids);
}

void lease_nodes_to_json(const struct lease *lease, struct json *object)
{
	if (lease_has_rdma(lease))
		rdma_to_json(&lease->rdma, json_add_object(object, "rdma"));
	node_to_json(&lease->group_node, object, "vfio_group");
	json_add_flag(object, "vhost_net", lease->vhost_net);
}

int lease_nodes_from_json(const struct json *object, struct lease *lease)
{
	const struct json *rdma = json_get(object, "rdma");

	lease->vhost_net = json_is_true(json_get(object, "vhost_net"));
	if (!read_node(object, "vfio_group", &lease->group_node))
		return -EINVAL;
	return rdma ? rdma_from_json(rdma, &lease->rdma) : 0;
}
