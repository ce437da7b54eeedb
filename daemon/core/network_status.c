/* SPDX-License-Identifier: Apache-2.0 */
/* network-status.json, and the directory that it is in. */
#include <inttypes.h>
#include <limits.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "core/container_edits.h"
#include "model/route.h"
#include "core/attachment.h"
#include "core/bonds.h"
#include "core/health.h"
#include "core/rdma_libraries.h"
#include "core/request.h"
#include "core/view.h"

#define DIRECTORY_FORMAT "%s/pods/%" PRIu64

/* 0: none of its containers can have the directory mounted. */
static uint64_t key_of(const struct workload *workload)
{
	return workload_is_pod(workload) ? workload->owner.netns_cookie
					 : workload->owner.reservation;
}

static void add_addresses(struct json *entry, const struct addressing *addressing)
{
	struct json *ips = json_add_array(entry, "ips"), *gateways = NULL;

	for (size_t i = 0; i < addressing->address_count; i++) {
		const struct address *address = &addressing->addresses[i];

		json_add_text(ips, NULL, ip_text(&address->prefix.ip).text);
		if (!address->gateway.family)
			continue;
		if (!gateways)
			gateways = json_add_array(entry, "gateway");
		json_add_text(gateways, NULL, ip_text(&address->gateway).text);
	}
}

/* The interface whose preferred default route the family uses, or NULL. */
static const struct lease *default_of(const struct workload *workload, uint8_t family)
{
	const struct lease *best = NULL;
	uint32_t lowest = 0;

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		const struct route *route = addressing_preferred(&lease->assigned, family);

		if (route && lease_has_link(lease) && request_covers(&workload->request, lease) &&
		    (!best || route_metric(route) < lowest)) {
			best = lease;
			lowest = route_metric(route);
		}
	}
	return best;
}

static void add_device(struct json *entry, const struct lease *lease)
{
	struct json *info, *pci;

	if (!lease->hardware.pci[0])
		return;
	info = json_add_object(entry, "device-info");
	json_add_text(info, "type", "pci");
	json_add_text(info, "version", "1.1.0");
	pci = json_add_object(info, "pci");
	json_add_text(pci, "pci-address", lease->hardware.pci);
	if (lease->hardware.is_vf)
		json_add_text(pci, "pf-pci-address", lease->hardware.pf_pci);
	if (lease_has_rdma(lease))
		json_add_text(pci, "rdma-device", lease->rdma.device.name);
}

static void add_legs(struct json *legs, const struct workload *workload, const struct bond *bond)
{
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		struct json *leg;

		if (lease->settings.bond.ifindex != bond->ifindex)
			continue;
		leg = json_add_object(legs, NULL);
		json_add_text(leg, "interface", lease->settings.name);
		add_device(leg, lease);
	}
}

static void add_network(struct json *networks, const struct workload *workload,
			const struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;
	const struct hwaddr mac =
		lease->settings.bond.leg ? bond_mac(attachment) : attachment_mac(attachment);
	struct json *entry = json_add_object(networks, NULL);

	json_add_text(entry, "name", lease->network_title ?: lease->settings.network);
	json_add_text(entry, "interface", settings_interface(&lease->settings));
	add_addresses(entry, &lease->assigned);
	if (lease->was_attached && mac.length)
		json_add_text(entry, "mac", hwaddr_text(&mac).text);
	if (lease->was_attached && lease_has_link(lease))
		json_add_u64(entry, "mtu", lease->pod_mtu);
	json_add_bool(entry, "default",
		      lease == default_of(workload, AF_INET) ||
			      lease == default_of(workload, AF_INET6));
	if (lease->rdma.port.has_gid_index)
		json_add_u64(entry, "rdma-gid-index", lease->rdma.port.gid_index);
	if (lease->settings.bond.leg)
		add_legs(json_add_array(entry, "legs"), workload, &lease->settings.bond);
	else
		add_device(entry, lease);
}

void network_status_to_json(const struct workload *workload, struct json *array)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		if (request_covers(&workload->request, workload->attachments[i]->lease) &&
		    workload->attachments[i]->lease->settings.bond.leg != BOND_SECOND_LEG)
			add_network(array, workload, workload->attachments[i]);
}

int network_status_write(const struct workload *workload, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(json_free) struct json *networks = NULL;
	const char *runtime_dir = workload->core->paths.runtime_dir;
	char directory[PATH_MAX], path[PATH_MAX];
	int r;

	if (!key_of(workload))
		return 0;
	networks = json_new_array();
	network_status_to_json(workload, networks);
	r = json_format(networks, true, &text);
	buffer_add_text(&text, "\n");
	TEXT_FORMAT(directory, DIRECTORY_FORMAT, runtime_dir, key_of(workload));
	TEXT_FORMAT(path, "%s/network-status.json", directory);
	if (r == 0)
		r = directory_make(directory, 0755);
	if (r == 0)
		r = file_replace(path, buffer_text(&text), 0644, false);
	if (r < 0)
		return error_errno(error, r, "cannot write %s", path);
	return rdma_libraries_write(workload, directory, error);
}

void network_status_update(struct workload *workload)
{
	workload->status_unwritten = network_status_write(workload, NULL) < 0;
}

void network_status_advance(struct core *core)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (!workload->status_unwritten || workload_is_ending(workload))
			continue;
		network_status_update(workload);
		if (workload->status_unwritten)
			return;
	}
}

int network_status_directory(const struct workload *workload, char **ret, struct error *error)
{
	const uint64_t key = key_of(workload);
	char directory[PATH_MAX];
	int r = 0;

	if (!key)
		return 0;
	TEXT_FORMAT(directory, DIRECTORY_FORMAT, workload->core->paths.runtime_dir, key);
	if (!file_exists("%s/network-status.json", directory))
		r = network_status_write(workload, error);
	return r == 0 && text_replace(ret, directory) < 0 ? error_no_memory(error) : r;
}

static bool is_in_use(const struct core *core, uint64_t key)
{
	for (size_t i = 0; i < core->workload_count; i++)
		if (key_of(core->workloads[i]) == key && !workload_is_ending(core->workloads[i]))
			return true;
	return false;
}

void network_status_remove(const struct workload *workload)
{
	const uint64_t key = key_of(workload);
	char path[PATH_MAX];

	if (!key || is_in_use(workload->core, key))
		return;
	TEXT_FORMAT(path, DIRECTORY_FORMAT, workload->core->paths.runtime_dir, key);
	directory_remove(path);
}

void network_status_prune(const struct core *core)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/pods", core->paths.runtime_dir);
	directory_list(path, &names);
	for (size_t i = 0; i < names.count; i++) {
		uint64_t key;

		if (text_to_u64(names.items[i], 10, UINT64_MAX, &key) < 0 || is_in_use(core, key) ||
		    damaged_leases_in(core, key) > 0)
			continue;
		TEXT_FORMAT(path, DIRECTORY_FORMAT, core->paths.runtime_dir, key);
		directory_remove(path);
	}
}
