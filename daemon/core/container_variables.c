/* SPDX-License-Identifier: Apache-2.0 */
/* The variables, in the shapes that the SR-IOV device plugin and NCCL have. */
#include <ctype.h>
#include <errno.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "core/container_edits.h"
#include "core/device.h"
#include "core/rdma_libraries.h"
#include "core/request.h"
#include "core/attachment.h"

#define NAME_SIZE 512

static int set_variable(struct labels *environment, const char *name, const char *suffix,
			const char *value)
{
	char whole[NAME_SIZE];

	TEXT_FORMAT(whole, "%s%s", name, suffix);
	for (char *c = whole; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
	return labels_set(environment, whole, value);
}

static void add_node(struct json *object, const char *key, const struct device_node *node)
{
	if (node->path[0])
		json_add_text(object, key, node->path);
}

static void add_info(struct json *entry, const struct lease *lease)
{
	const struct rdma_device *device = &lease->rdma.device;
	struct json *part;

	json_add_text(json_add_object(entry, "generic"), "deviceID", lease->hardware.pci);
	if (lease_has_user_driver(lease)) {
		part = json_add_object(entry, "vfio");
		add_node(part, "mount", &vfio_container_node);
		add_node(part, "dev-mount", &lease->group_node);
	}
	if (lease_has_rdma(lease)) {
		part = json_add_object(entry, "rdma");
		add_node(part, "uverbs", &device->nodes[RDMA_NODE_UVERBS]);
		add_node(part, "umad", &device->nodes[RDMA_NODE_UMAD]);
		add_node(part, "rdma_cm", &device->nodes[RDMA_NODE_CM]);
		json_add_text(part, "rdma_dev", device->name);
	}
	if (lease->vhost_net) {
		part = json_add_object(entry, "vhost");
		add_node(part, "net-mount", &vhost_net_node);
		add_node(part, "tun-mount", &tun_node);
	}
}

static int set_pool_variables(struct labels *environment, const struct workload *workload,
			      const char *pool_name)
{
	CLEANUP(buffer_clear) struct buffer addresses = { 0 };
	CLEANUP(buffer_clear) struct buffer info_text = { 0 };
	CLEANUP(json_free) struct json *info = json_new_object();
	const struct config *config = workload->core->config;
	const struct pool *pool = config_pool(config, pool_name);
	char name[NAME_SIZE];

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		const char *pci = lease->hardware.pci;

		if (!pci[0] || !text_equal(lease->pool, pool_name) || json_get(info, pci) ||
		    !request_covers(&workload->request, lease))
			continue;
		buffer_printf(&addresses, "%s%s", addresses.length ? "," : "", pci);
		add_info(json_add_object(info, pci), lease);
	}
	TEXT_FORMAT(name, "PCIDEVICE_%s_%s", pool ? pool->resource_prefix : config->resource_prefix,
		    pool_name);
	if (addresses.failed || json_format(info, false, &info_text) < 0 ||
	    set_variable(environment, name, "", addresses.data) < 0)
		return -ENOMEM;
	return set_variable(environment, name, "_INFO", info_text.data);
}

/* Without the "=", NCCL would take mlx5_1 to mean mlx5_10 too. */
static int set_nccl_variable(struct labels *environment, const struct workload *workload)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(strv_clear) struct strv ports = { 0 };

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct rdma_device *device = &workload->attachments[i]->lease->rdma.device;
		char port[RDMA_NAME_SIZE + 16];

		TEXT_FORMAT(port, "%s:%u", device->name, device->port);
		if (!device->name[0] || strv_contains(&ports, port))
			continue;
		buffer_printf(&text, "%s%s", ports.count ? "," : "=", port);
		if (text.failed || strv_add(&ports, port) < 0)
			return -ENOMEM;
	}
	return ports.count ? labels_set(environment, "NCCL_IB_HCA", text.data) : 0;
}

int container_variables(const struct workload *workload, struct labels *environment)
{
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		char name[NAME_SIZE];

		TEXT_FORMAT(name, "VFPLUG_%s", lease->settings.name);
		if (lease->hardware.pci[0] && request_covers(&workload->request, lease) &&
		    (set_pool_variables(environment, workload, lease->pool) < 0 ||
		     set_variable(environment, name, "_PCI", lease->hardware.pci) < 0))
			return -ENOMEM;
	}
	return set_nccl_variable(environment, workload)
		       ?: rdma_libraries_variables(workload, environment);
}
