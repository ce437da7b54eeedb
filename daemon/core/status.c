/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/comparison.h"
#include "core/allocator.h"
#include "core/attachment.h"
#include "core/availability.h"
#include "core/bonds.h"
#include "core/cordon.h"
#include "core/limits.h"
#include "core/link_changes.h"
#include "core/num_vfs.h"
#include "core/rdma_libraries.h"
#include "core/shares.h"
#include "core/view.h"
#include "model/oci.h"
#include "store/lease_nodes.h"
#include "core/health.h"

static void add_unless_empty(struct json *object, const char *key, const char *text)
{
	if (text && text[0])
		json_add_text(object, key, text);
}

/* An HCA is as free as its shares. It is never `attached`, which goes with one workload. */
static enum device_state hca_state(const size_t shares[DEVICE_STATE_COUNT], struct error *reason)
{
	const char *separator = ":";

	if (shares[DEVICE_FREE] > 0)
		return DEVICE_FREE;
	error_set(reason, 0, "none of its shares is free");
	for (enum device_state i = 0; i < DEVICE_STATE_COUNT; i++)
		if (shares[i] > 0) {
			error_set(reason, 0, "%s%s %zu %s", reason->message, separator, shares[i],
				  device_state_name(i));
			separator = ",";
		}
	return DEVICE_UNAVAILABLE;
}

static void device_to_json(const struct core *core, const struct device *device,
			   struct json *object)
{
	const struct hardware *hardware = device_hardware(device);
	const struct attachment *attachment = device->attachment;
	const char *reason;
	enum device_state state = device_state(core, device, &reason);
	size_t shares[DEVICE_STATE_COUNT] = { 0 };
	struct error full = { "" };

	if (device_is_hca(device) && state == DEVICE_FREE) {
		shares_count(core, device, shares);
		state = hca_state(shares, &full);
		reason = full.message;
	}
	json_add_text(object, "id", device->id);
	json_add_text(object, "pool", device_pool_name(device));
	json_add_text(object, "state", device_state_name(state));
	add_unless_empty(object, "reason", reason);
	if (attachment && state != DEVICE_QUARANTINED) {
		json_add_text(object, "workload", owner_title(&attachment->lease->owner).text);
		json_add_text(object, "interface", attachment->lease->settings.name);
	}
	json_add_flag(object, "cordoned", cordon_reason(core, device));
	add_unless_empty(object, "cordoned_in", cordon_former_pool(core, device));
	add_unless_empty(object, "host_name", hardware->name);
	add_unless_empty(object, "driver", hardware->driver);
	add_unless_empty(object, "rdma_device",
			 attachment ? attachment->lease->rdma.device.name : device->info.rdma.name);
	add_unless_empty(object, "share_of", device->share_of);
	if (device_is_hca(device))
		json_add_u64(object, "free_shares", shares[DEVICE_FREE]);
	if (hardware->is_vf) {
		json_add_text(object, "pf",
			      hardware->pf_name[0] ? hardware->pf_name : hardware->pf_pci);
		json_add_u64(object, "vf", hardware->vf_index);
	}
	if (hardware->numa_node >= 0)
		json_add_i64(object, "numa_node", hardware->numa_node);
}

static void pool_to_json(const struct core *core, const struct pool *pool,
			 const struct unused_slots *unused, struct json *object)
{
	const char *reason = pool_absence(pool) ?: pool_rdma_reason(core, pool);
	size_t counts[DEVICE_STATE_COUNT], total = 0;

	if (!reason)
		reason = num_vfs_problem(core, pool);
	view_count_devices(core, pool->name, counts);
	for (enum device_state i = 0; i < DEVICE_STATE_COUNT; i++)
		total += counts[i];
	json_add_text(object, "name", pool->name);
	json_add_text(object, "mode", pool_mode_name(pool->mode));
	json_add_u64(object, "total", total);
	json_add_u64(object, "free", counts[DEVICE_FREE]);
	if (unused->known)
		json_add_u64(object, "unused_slots", unused_slots_in_pool(unused, pool));
	json_add_u64(object, "reserved_mbps", view_reserved_mbps(core, pool->name));
	add_unless_empty(object, "waits_for_pf", num_vfs_awaited_pf(core, pool));
	json_add_bool(object, "cordoned", strv_contains(&core->cordons.pools, pool->name));
	add_unless_empty(object, "reason", !reason && total == 0 ? "it selects no device" : reason);
}

static void rdma_to_json(const struct lease_rdma *rdma, struct json *object)
{
	json_add_text(object, "device", rdma->device.name);
	json_add_u64(object, "port", rdma->device.port);
	json_add_nonzero(object, "hca_handles", rdma->limits.hca_handles);
	json_add_nonzero(object, "hca_objects", rdma->limits.hca_objects);
	if (!rdma->port.state[0])
		return;
	json_add_text(object, "guid", guid_text(rdma->port.guid).text);
	json_add_text(object, "state", rdma->port.state);
	json_add_strv(object, "gids", &rdma->port.gids);
	json_add_nonzero(object, "mtu", rdma->port.mtu);
	json_add_nonzero(object, "max_queue_pairs", rdma->port.max_queue_pairs);
	json_add_nonzero(object, "max_memory_regions", rdma->port.max_memory_regions);
	if (rdma->port.has_gid_index)
		json_add_u64(object, "gid_index", rdma->port.gid_index);
}

static void nodes_to_json(const struct lease *lease, struct json *object)
{
	const struct lease_nodes nodes = lease_nodes(lease);
	struct json *paths = nodes.count ? json_add_array(object, "nodes") : NULL;

	for (size_t i = 0; i < nodes.count; i++)
		json_add_text(paths, NULL, nodes.items[i].path);
	if (lease_has_rdma(lease))
		rdma_to_json(&lease->rdma, json_add_object(object, "rdma"));
}

static void interface_to_json(const struct attachment *attachment, struct json *object)
{
	const struct lease *lease = attachment->lease;
	const struct hwaddr mac = attachment_mac(attachment);
	struct json *addresses;

	json_add_text(object, "name", lease->settings.name);
	json_add_text(object, "device", lease->hardware.id);
	json_add_text(object, "pool", lease->pool);
	json_add_text(object, "policy", lease->policy);
	json_add_text(object, "kind", lease_kinds[lease->kind].name);
	if (lease->was_attached && (lease_has_link(lease) || mac.length))
		json_add_text(object, "mac", hwaddr_text(&mac).text);
	if (lease->was_attached && lease_has_link(lease))
		json_add_u64(object, "mtu", lease->pod_mtu);
	if (attachment->carrier.state == CARRIER_OFF)
		json_add_bool(object, "no_carrier", true);
	add_unless_empty(object, "drift", attachment->drift.problem);
	json_add_nonzero(object, "drift_repairs", attachment->drift.repairs);
	link_changes_to_json(attachment, object);
	bond_leg_to_json(attachment, object);
	if (lease->settings.options.vrf.table)
		json_add_text(object, "vrf", lease->settings.options.vrf.name);
	if (lease_rate(lease))
		json_add_u64(object, "reserved_mbps", lease_rate(lease));
	nodes_to_json(lease, object);
	if (lease->settings.has_traffic_class)
		json_add_u64(object, "traffic_class", lease->settings.traffic_class);
	if (lease->settings.vf.present[VF_VLAN])
		json_add_u64(object, "vlan", lease->settings.vf.value[VF_VLAN]);
	addresses = json_add_array(object, "addresses");
	for (size_t i = 0; i < lease->assigned.address_count; i++)
		json_add_text(addresses, NULL,
			      prefix_text(&lease->assigned.addresses[i].prefix).text);
}

void status_workload_to_json(const struct workload *workload, struct json *object)
{
	struct json *interfaces;
	struct error reason;

	json_add_text(object, "name", owner_title(&workload->owner).text);
	json_add_text(object, "source", workload->owner.source);
	json_add_text(object, "state", workload_state_name(workload_state(workload, &reason)));
	add_unless_empty(object, "reason", reason.message);
	if (limits_memlock(workload) != OCI_UNLIMITED)
		json_add_nonzero(object, "memlock_bytes", limits_memlock(workload));
	rdma_libraries_to_json(workload, object);
	interfaces = json_add_array(object, "interfaces");
	for (size_t i = 0; i < workload->attachment_count; i++)
		interface_to_json(workload->attachments[i], json_add_object(interfaces, NULL));
}

/* The HCA's row stands for the shares that are neither held nor cordoned by themselves. */
static bool is_listed(const struct core *core, const struct device *device)
{
	return device_pool_name(device) &&
	       (!device->share_of[0] || device->attachment || device->lease_error ||
		strv_contains(&core->cordons.devices, device->id));
}

static void add_cordons(const struct core *core, struct json *object)
{
	struct cordon_view cordon;
	struct json *all = NULL;

	for (size_t i = 0; view_cordon(core, i, &cordon); i++) {
		if (i == 0)
			all = json_add_array(object, "cordons");
		status_cordon_to_json(core, &cordon, json_add_object(all, NULL));
	}
}

static void add_absent_cordons(const struct core *core, struct json *object)
{
	struct json *names = NULL;

	for (size_t i = 0; i < core->cordons.pools.count; i++) {
		if (config_pool(core->config, core->cordons.pools.items[i]))
			continue;
		if (!names)
			names = json_add_array(object, "cordoned_absent_pools");
		json_add_text(names, NULL, core->cordons.pools.items[i]);
	}
}

void status_to_json(const struct core *core, struct json *object)
{
	struct json *devices = json_add_array(object, "devices");
	struct json *pools = json_add_array(object, "pools");
	struct json *workloads = json_add_array(object, "workloads");
	struct json *sources = json_add_array(object, "sources");
	struct json *config = json_add_object(object, "config");
	CLEANUP(unused_slots_clear) struct unused_slots unused = { 0 };
	struct source_view source;

	if (unused_slots_list(core, &unused) < 0)
		json_add(object, "unused_slots", NULL);
	for (size_t i = 0; i < core->device_count; i++)
		if (is_listed(core, core->devices[i]))
			device_to_json(core, core->devices[i], json_add_object(devices, NULL));
	for (size_t i = 0; i < core->config->pool_count; i++)
		pool_to_json(core, &core->config->pools[i], &unused, json_add_object(pools, NULL));
	for (size_t i = 0; i < core->workload_count; i++)
		if (workload_is_listed(core->workloads[i]))
			status_workload_to_json(core->workloads[i],
						json_add_object(workloads, NULL));
	for (size_t i = 0; view_next_source(core, &i, &source);) {
		struct json *row = json_add_object(sources, NULL);

		json_add_text(row, "name", source.name);
		json_add_bool(row, "connected", source.connected);
		add_unless_empty(row, "reason", labels_get(&core->source_problems, source.name));
	}
	unused_slots_to_json(&unused, object);
	allocators_describe(core, object);
	status_ranges_to_json(core, object);
	add_cordons(core, object);
	if (core->config->selection_count > 0 && core->config->node_labels_known)
		json_add_labels(object, "node_labels", &core->config->node_labels);
	add_absent_cordons(core, object);
	if (core->rdma_mode != RDMA_ABSENT)
		json_add_text(object, "rdma_mode",
			      core->rdma_mode == RDMA_SHARED ? "shared" : "exclusive");
	json_add_bool(config, "ok", !core->reload_error);
	add_unless_empty(config, "reason", core->reload_error);
	json_add_flag(config, "files_changed", config_files_changed(core->config));
	outdated_to_json(core, core->config, object);
}
