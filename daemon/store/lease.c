/* SPDX-License-Identifier: Apache-2.0 */
#include "store/lease.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

static const char *const phase_names[LEASE_PHASE_COUNT] = {
	[LEASE_ATTACHING] = "attaching",
	[LEASE_ATTACHED] = "attached",
	[LEASE_RELEASING] = "releasing",
	[LEASE_QUARANTINED] = "quarantined",
};

static void hardware_to_json(const struct hardware *hardware, struct json *object)
{
	json_add_text(object, "id", hardware->id);
	json_add_text(object, "pci", hardware->pci);
	json_add_u64(object, "vendor", hardware->vendor);
	json_add_u64(object, "device", hardware->device);
	json_add_text(object, "driver", hardware->driver);
	json_add_text(object, "name", hardware->name);
	if (hardware->mac.length)
		json_add_text(object, "mac", hwaddr_text(&hardware->mac).text);
	json_add_u64(object, "link_type", hardware->link_type);
	if (hardware->numa_node >= 0)
		json_add_i64(object, "numa_node", hardware->numa_node);
	if (hardware->is_vf)
		json_add_u64(object, "vf_index", hardware->vf_index);
	json_add_text(object, "pf_pci", hardware->pf_pci);
	json_add_text(object, "pf_name", hardware->pf_name);
	json_add_nonzero(object, "pf_device", hardware->pf_device);
}

static bool read_u16(const struct json *object, const char *key, uint16_t *ret)
{
	uint64_t value;

	if (json_to_u64(json_get(object, key), UINT16_MAX, &value) < 0)
		return false;
	*ret = (uint16_t)value;
	return true;
}

/* These texts become parts of paths. */
static bool is_file_name(const char *text)
{
	return !strchr(text, '/') && !text_equal(text, "..");
}

static int hardware_from_json(const struct json *object, struct hardware *hardware)
{
	uint64_t numa_node;

	hardware->numa_node = -1;
	if (json_to_u64(json_get(object, "numa_node"), INT32_MAX, &numa_node) == 0)
		hardware->numa_node = (int32_t)numa_node;
	read_u16(object, "pf_device", &hardware->pf_device);
	hardware->is_vf = json_get_u32(object, "vf_index", &hardware->vf_index) == 0;
	if (JSON_GET_CHARS(object, "id", hardware->id) < 0 ||
	    JSON_GET_CHARS(object, "pci", hardware->pci) < 0 ||
	    JSON_GET_CHARS(object, "driver", hardware->driver) < 0 ||
	    JSON_GET_CHARS(object, "name", hardware->name) < 0 ||
	    JSON_GET_CHARS(object, "pf_pci", hardware->pf_pci) < 0 ||
	    JSON_GET_CHARS(object, "pf_name", hardware->pf_name) < 0 ||
	    hwaddr_parse(json_get_text(object, "mac") ?: "", &hardware->mac) < 0 ||
	    !read_u16(object, "vendor", &hardware->vendor) ||
	    !read_u16(object, "device", &hardware->device) ||
	    !read_u16(object, "link_type", &hardware->link_type))
		return -EINVAL;
	if (!hardware->id[0] || !is_file_name(hardware->id) || !is_file_name(hardware->driver) ||
	    !is_file_name(hardware->pf_pci) ||
	    (hardware->pci[0] && !text_equal(hardware->pci, hardware_hca_of(hardware->id).text) &&
	     !text_equal(hardware->pci, hardware->id)))
		return -EINVAL;
	return 0;
}

static void attached_to_json(const struct lease *lease, struct json *object)
{
	struct json *start;

	addressing_to_json(&lease->assigned, object);
	json_add_u64(object, "ifindex", lease->pod_ifindex);
	json_add_text(object, "mac", hwaddr_text(&lease->pod_mac).text);
	json_add_u64(object, "mtu", lease->pod_mtu);
	json_add_nonzero(object, "attached_usec", lease->attached_usec);
	json_add_bool(object, "announced", lease->announced);
	json_add_flag(object, "ipam_refused", lease->ipam_refused);
	if (!lease->counted)
		return;
	start = json_add_object(object, "counted_from");
	json_add_u64(start, "receive_bytes", lease->counted_from.receive_bytes);
	json_add_u64(start, "receive_packets", lease->counted_from.receive_packets);
	json_add_u64(start, "transmit_bytes", lease->counted_from.transmit_bytes);
	json_add_u64(start, "transmit_packets", lease->counted_from.transmit_packets);
}

static int attached_from_json(const struct json *object, struct lease *lease)
{
	const struct json *start = json_get(object, "counted_from");
	const char *mac = json_get_text(object, "mac");
	struct traffic *from = &lease->counted_from;

	if (!mac || hwaddr_parse(mac, &lease->pod_mac) < 0 ||
	    json_get_u32(object, "ifindex", &lease->pod_ifindex) < 0 ||
	    json_get_u32(object, "mtu", &lease->pod_mtu) < 0)
		return -EINVAL;
	json_get_u64(object, "attached_usec", &lease->attached_usec);
	lease->announced = json_is_true(json_get(object, "announced"));
	lease->ipam_refused = json_is_true(json_get(object, "ipam_refused"));
	lease->counted = start;
	if (start && !(json_get_u64(start, "receive_bytes", &from->receive_bytes) == 0 &&
		       json_get_u64(start, "receive_packets", &from->receive_packets) == 0 &&
		       json_get_u64(start, "transmit_bytes", &from->transmit_bytes) == 0 &&
		       json_get_u64(start, "transmit_packets", &from->transmit_packets) == 0))
		return -EINVAL;
	return addressing_from_json(object, &lease->assigned);
}

static const char *const rdma_node_keys[RDMA_NODE_COUNT] = {
	[RDMA_NODE_UVERBS] = "uverbs",
	[RDMA_NODE_UMAD] = "umad",
	[RDMA_NODE_CM] = "rdma_cm",
};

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
	json_add_nonzero(object, "memlock", rdma->limits.memlock_bytes);
	json_add_nonzero(object, "max_queue_pairs", rdma->port.max_queue_pairs);
	json_add_nonzero(object, "max_memory_regions", rdma->port.max_memory_regions);
	json_add_nonzero(object, "mtu", rdma->port.mtu);
	json_add_u64(object, "guid", rdma->port.guid);
	json_add_text(object, "state", rdma->port.state);
	json_add_strv(object, "gids", &rdma->port.gids);
	if (rdma->port.has_gid_index)
		json_add_u64(object, "gid_index", rdma->port.gid_index);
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
	rdma->port.has_gid_index = json_get_u32(object, "gid_index", &rdma->port.gid_index) == 0;
	json_get_u64(object, "memlock", &rdma->limits.memlock_bytes);
	json_get_u32(object, "max_queue_pairs", &rdma->port.max_queue_pairs);
	json_get_u32(object, "max_memory_regions", &rdma->port.max_memory_regions);
	json_get_u32(object, "mtu", &rdma->port.mtu);
	rdma->moved = json_is_true(json_get(object, "moved"));
	rdma->needs_active_port = json_is_true(json_get(object, "needs_active_port"));
	return json_to_strv(json_get(object, "gids"), &rdma->port.gids);
}

static void nodes_to_json(const struct lease *lease, struct json *object)
{
	if (lease_has_rdma(lease))
		rdma_to_json(&lease->rdma, json_add_object(object, "rdma"));
	node_to_json(&lease->group_node, object, "vfio_group");
	json_add_flag(object, "vhost_net", lease->vhost_net);
}

static int nodes_from_json(const struct json *object, struct lease *lease)
{
	const struct json *rdma = json_get(object, "rdma");

	lease->vhost_net = json_is_true(json_get(object, "vhost_net"));
	if (!read_node(object, "vfio_group", &lease->group_node))
		return -EINVAL;
	return rdma ? rdma_from_json(rdma, &lease->rdma) : 0;
}

struct json *lease_to_json(const struct lease *lease)
{
	struct json *json = json_new_object();

	json_add_u64(json, "version", LEASE_VERSION);
	json_add_text(json, "token", lease->token);
	json_add_text(json, "boot_id", lease->boot_id);
	json_add_text(json, "phase", phase_names[lease->phase]);
	json_add_bool(json, "delivered", lease->was_attached);
	json_add_u64(json, "position", lease->position);
	json_add_text(json, "pool", lease->pool);
	json_add_text(json, "policy", lease->policy);
	json_add_text(json, "call", lease->call);
	json_add_text(json, "network_title", lease->network_title);
	json_add_nonzero(json, "policy_hash", lease->policy_hash);
	json_add_bool(json, "reset", lease->reset);
	json_add_flag(json, "allow_default_route", lease->allow_default_route);
	json_add_flag(json, "allow_no_iommu", lease->allow_no_iommu);
	/* The first kind is stored without a name. */
	if (lease->kind != 0)
		json_add_text(json, "kind", lease_kinds[lease->kind].name);
	json_add_flag(json, "rate_in_books", lease->rate_by_admission);
	if (lease->labels.count > 0)
		json_add_labels(json, "labels", &lease->labels);
	nodes_to_json(lease, json);
	owner_to_json(&lease->owner, json_add_object(json, "owner"));
	hardware_to_json(&lease->hardware, json_add_object(json, "device"));
	settings_to_json(&lease->settings, json_add_object(json, "settings"));
	attached_to_json(lease, json_add_object(json, "delivery"));
	if (lease->baseline)
		baseline_to_json(lease->baseline, json_add_object(json, "baseline"));
	return json;
}

static int heading_from_json(const struct json *json, struct lease *lease)
{
	const char *phase = json_get_text(json, "phase"), *kind = json_get_text(json, "kind");

	lease->kind = kind ? kind_by_name(kind) : 0;
	while (phase && lease->phase < LEASE_PHASE_COUNT &&
	       !text_equal(phase, phase_names[lease->phase]))
		lease->phase++;
	if (text_replace(&lease->pool, json_get_text(json, "pool")) < 0 ||
	    text_replace(&lease->call, json_get_text(json, "call")) < 0 ||
	    text_replace(&lease->network_title, json_get_text(json, "network_title")) < 0 ||
	    text_replace(&lease->policy, json_get_text(json, "policy")) < 0)
		return -ENOMEM;
	if (!phase || lease->phase == LEASE_PHASE_COUNT || lease->kind == LEASE_KIND_COUNT ||
	    !lease->pool || !lease->policy || JSON_GET_CHARS(json, "token", lease->token) < 0 ||
	    !is_file_name(lease->token) || JSON_GET_CHARS(json, "boot_id", lease->boot_id) < 0 ||
	    json_get_u32(json, "position", &lease->position) < 0)
		return -EINVAL;
	lease->was_attached = json_is_true(json_get(json, "delivered"));
	json_get_u64(json, "policy_hash", &lease->policy_hash);
	lease->reset = json_is_true(json_get(json, "reset"));
	lease->allow_default_route = json_is_true(json_get(json, "allow_default_route"));
	lease->allow_no_iommu = json_is_true(json_get(json, "allow_no_iommu"));
	lease->rate_by_admission = json_is_true(json_get(json, "rate_in_books"));
	return json_to_labels(json_get(json, "labels"), &lease->labels);
}

static int refuse(struct error *error, int code, const char *part)
{
	if (code == -ENOMEM)
		return error_no_memory(error);
	return error_set(error, -EINVAL, "its %s is missing or wrong", part);
}

int lease_from_json(const struct json *json, struct lease **ret, struct error *error)
{
	CLEANUP(lease_free) struct lease *lease = calloc(1, sizeof(*lease));
	const struct json *baseline = json_get(json, "baseline");
	int r = lease ? heading_from_json(json, lease) : -ENOMEM;

	if (r < 0)
		return refuse(error, r, "heading");
	r = owner_from_json(json_get(json, "owner"), &lease->owner);
	if (r < 0)
		return refuse(error, r, "owner");
	r = hardware_from_json(json_get(json, "device"), &lease->hardware);
	if (r == 0)
		r = nodes_from_json(json, lease);
	if (r < 0 || lease_is_share(lease) != (hardware_hca_of(lease->hardware.id).text[0] != '\0'))
		return refuse(error, r, "device");
	r = settings_from_json(json_get(json, "settings"), &lease->settings);
	if (r < 0 || !link_name_is_valid(lease->settings.name) || !lease->settings.network)
		return refuse(error, r, "settings");
	r = attached_from_json(json_get(json, "delivery"), lease);
	if (r < 0)
		return refuse(error, r, "delivery");
	r = baseline ? baseline_from_json(baseline, lease_has_own_link(lease), &lease->baseline)
		     : 0;
	if (r < 0)
		return refuse(error, r, "baseline");
	*ret = TAKE_PTR(lease);
	return 0;
}

/* Through the stored form, so that a job works on just what a restart would give it. */
int lease_copy(const struct lease *lease, struct lease **ret)
{
	CLEANUP(json_free) struct json *json = lease_to_json(lease);

	return json_is_complete(json) ? lease_from_json(json, ret, NULL) : -ENOMEM;
}

void lease_free(struct lease **lease)
{
	if (!*lease)
		return;
	owner_clear(&(*lease)->owner);
	free((*lease)->pool);
	free((*lease)->policy);
	free((*lease)->call);
	free((*lease)->network_title);
	settings_clear(&(*lease)->settings);
	labels_clear(&(*lease)->labels);
	strv_clear(&(*lease)->rdma.port.gids);
	baseline_free(&(*lease)->baseline);
	addressing_clear(&(*lease)->assigned);
	pointer_free(lease);
}
