/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/infer.h"

#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/network.h"
#include "ctl/import/pool.h"

/* The defaults of the plugin's --resource-prefix, and of the operator's resourcePrefix. */
#define PLUGIN_PREFIX "intel.com"
#define OPERATOR_PREFIX "openshift.io"

/* Lists of words, each between spaces. No two vendors here use the same device id. */
#define VF_IDS \
	" 10ca 10ed 1520 154c 1565 1889 37cd 1014 1016 1018 101a 101c 101e 1664 16dc 1806 b103 b203 b603 b903 ba03 "
#define PF_IDS \
	" 10c9 10fb 1521 0d58 1572 1581 1583 1584 1589 158a 158b 15ff 1563 1591 1592 1593 1599 159b 1013 1015 1017 1019 101b 101d 101f 1021 1023 1025 a2d6 a2dc 1654 16d7 1750 1002 "
#define VIRTUAL_VENDORS " 1af4 1d0f 15ad 1ae0 "
#define VIRTUAL_DRIVERS " virtio-pci ena efa vmxnet3 gve "

static bool is_among(const char *word, const char *words)
{
	char spaced[32];

	return TEXT_FORMAT(spaced, " %s ", word) && strcasestr(words, spaced);
}

static bool all_among(const struct import_pool *pool, enum selector selector, const char *words)
{
	const struct strv *values = &pool->selectors[selector];

	for (size_t i = 0; i < values->count; i++)
		if (!is_among(values->items[i], words))
			return false;
	return values->count > 0;
}

bool import_is_vf_id(const char *id)
{
	return is_among(id, VF_IDS);
}

bool import_is_virtual_vendor(const char *id)
{
	return is_among(id, VIRTUAL_VENDORS);
}

/* Pods that use a network request the resource that it names. */
static const char *prefix_in_networks(const struct import *import, const struct import_pool *pool)
{
	for (size_t i = 0; i < import->network_count; i++) {
		const struct import_network *network = &import->networks[i];

		if (network->prefix && text_equal(network->resource, pool->name) &&
		    network->type->devices != DEVICES_SHARED)
			return network->prefix;
	}
	return NULL;
}

static const char *guess_prefix(const struct import *import, const struct import_pool *pool,
				const char **ret_reason)
{
	const char *namespace = pool->tool_namespace ?: "";

	*ret_reason = "the device plugin's default";
	if (pool->tool == TOOL_PLUGIN)
		return PLUGIN_PREFIX;
	*ret_reason = "as NVIDIA's chart sets it";
	if (strstr(namespace, "nvidia") || text_equal(namespace, "network-operator"))
		return NVIDIA_PREFIX;
	if (import->has_nvidia_objects)
		return NVIDIA_PREFIX;
	*ret_reason = "the operator's default";
	return OPERATOR_PREFIX;
}

static void infer_prefix(struct import *import, struct import_pool *pool)
{
	const char *reason;

	pool->prefix = pool->prefix ?: import->prefix ?: prefix_in_networks(import, pool);
	/* Its parts are one resource, and need one note. */
	for (const struct import_pool *first = import->pools; !pool->prefix && first < pool;
	     first++)
		if (first->guessed && first->tool == pool->tool &&
		    text_equal(first->name, pool->name))
			pool->prefix = first->prefix;
	if (!pool->prefix && pool->tool == TOOL_PLUGIN)
		pool->prefix = import->plugin_prefix;
	/* OpenShift's own build of the operator has no other. */
	if (!pool->prefix && pool->tool == TOOL_OPERATOR && pool->tool_namespace &&
	    text_equal(pool->tool_namespace, "openshift-sriov-network-operator"))
		pool->prefix = OPERATOR_PREFIX;
	if (pool->prefix)
		return;
	pool->prefix = guess_prefix(import, pool, &reason);
	pool->guessed = true;
	reader_note(
		&import->reader, pool->origin,
		"the prefix of %s is a guess: %s, %s; if pods request another, give it as --resource-prefix",
		QUOTED(pool->name), pool->prefix, reason);
}

static bool is_used_for(const struct import *import, const struct import_pool *pool,
			enum network_devices devices)
{
	for (size_t i = 0; i < import->network_count; i++) {
		const struct import_network *network = &import->networks[i];

		if (network->resource && text_equal(network->resource, pool->name) &&
		    network->type->devices == devices)
			return true;
	}
	return false;
}

/* A VF is behind a bridge, like its PF, unless a hypervisor has put it there. */
static bool is_on_root_bus(const struct import_pool *pool)
{
	const struct strv *addresses = &pool->selectors[SELECT_PCI_ADDRESSES];

	for (size_t i = 0; i < addresses->count; i++)
		if (!text_after(text_after(addresses->items[i], "0000:") ?: addresses->items[i],
				"00:"))
			return false;
	return addresses->count > 0;
}

/* The plugin offered a device on whichever driver it was, and a pool has one type. */
static void infer_type(struct import *import, struct import_pool *pool)
{
	if (pool->selectors[SELECT_DRIVERS].count || pool->is_rdma)
		return;
	pool->vfio = strcasestr(pool->name, "vfio");
	/* With this selector, a wrong guess takes no device from its driver. */
	if (pool->vfio)
		import_pool_select_text(import, pool, SELECT_DRIVERS, "vfio-pci");
	reader_note(
		&import->reader, pool->origin, "%s names no driver, so %s", QUOTED(pool->name),
		pool->vfio
			? "its type is a guess from its name: it takes devices that something else has bound to vfio-pci; for kernel interfaces, remove deviceType and drivers"
			: "it offers kernel interfaces; for devices on vfio-pci, add deviceType: vfio-pci, and in a VM without an IOMMU allowNoIommu");
}

/* Many VMs have no IOMMU, and the old tools handed out their devices all the same. */
static void infer_iommu(struct import *import, struct import_pool *pool)
{
	if (!pool->vfio || pool->mode != MODE_WHOLE)
		return;
	/* Otherwise vfplug itself would bind them so, and that is for the operator to choose. */
	pool->no_iommu = pool->selectors[SELECT_DRIVERS].count > 0;
	reader_note(
		&import->reader, pool->origin, "%s %s", QUOTED(pool->name),
		pool->no_iommu
			? "has allowNoIommu, since the plugin also offered devices that no IOMMU isolates; remove it where nodes have one"
			: "needs allowNoIommu in a VM without an IOMMU");
}

static void infer_mode(struct import *import, struct import_pool *pool)
{
	const bool names_pfs = import_pool_names_pfs(pool);
	const bool moved_whole = is_used_for(import, pool, DEVICES_ANY);

	/* The SR-IOV plugins work through the PF, so the node sees it. */
	if (is_used_for(import, pool, DEVICES_VFS) &&
	    !all_among(pool, SELECT_DRIVERS, VIRTUAL_DRIVERS)) {
		pool->mode = MODE_VFS;
	} else if (names_pfs) {
		pool->mode = MODE_VFS;
		if (moved_whole || pool->for_host_device)
			reader_note(
				&import->reader, pool->origin,
				"%s takes the VFs of these PFs; for the PFs themselves, write mode: hostDevice with ifNames or pciAddresses",
				QUOTED(pool->name));
	} else if (all_among(pool, SELECT_DRIVERS, VIRTUAL_DRIVERS) ||
		   all_among(pool, SELECT_VENDORS, VIRTUAL_VENDORS) ||
		   all_among(pool, SELECT_DEVICES, PF_IDS) || is_on_root_bus(pool)) {
		pool->mode = MODE_WHOLE;
	} else if (moved_whole || pool->for_host_device) {
		pool->mode = MODE_WHOLE;
		reader_note(
			&import->reader, pool->origin,
			"the mode of %s is a guess: it takes whole NICs, as all are in a VM; for VFs whose PF the node sees, remove mode",
			QUOTED(pool->name));
	} else {
		pool->mode = MODE_VFS;
		reader_note(
			&import->reader, pool->origin,
			"the mode of %s is a guess: it takes VFs whose PF the node sees; for whole NICs, and in a VM, add mode: hostDevice",
			QUOTED(pool->name));
	}
}

void import_infer(struct import *import)
{
	for (size_t i = 0; i < import->pool_count; i++) {
		struct import_pool *pool = &import->pools[i];

		infer_prefix(import, pool);
		if (pool->mode == MODE_OPEN) {
			infer_type(import, pool);
			infer_mode(import, pool);
		}
		infer_iommu(import, pool);
	}
}
