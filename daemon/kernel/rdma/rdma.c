/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/rdma/rdma.h"

#include <fcntl.h>
#include <rdma/rdma_netlink.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "kernel/netlink/message.h"
#include "kernel/ns/netns.h"
#include "kernel/pci/pci_function.h"
#include "kernel/rdma/rdma_socket.h"
#include "kernel/rdma/rdma_sysfs.h"

/* A device before its ports are known. */
struct adapter {
	struct rdma_device device;
	bool mads;
};

struct adapters {
	struct adapter *items;
	size_t count;
};

struct port_list {
	const struct rdma_device *device;
	struct rdma_devices *devices;
};

struct change {
	uint32_t index;
	int type;
	const void *value;
	size_t size;
	struct error *error;
};

int rdma_mode_read(enum rdma_mode *ret, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	bool exclusive = false;
	int r = rdma_socket_open(-1, &netlink, error);

	if (r == -ENODEV) {
		*ret = RDMA_ABSENT;
		return 0;
	}
	if (r >= 0)
		r = rdma_socket_exclusive(netlink, &exclusive, error);
	if (r < 0)
		return r;
	*ret = exclusive ? RDMA_EXCLUSIVE : RDMA_SHARED;
	return 0;
}

static void adapters_clear(struct adapters *adapters)
{
	free(adapters->items);
}

static int add_adapter(struct nlmsghdr *message, void *userdata)
{
	struct adapters *adapters = userdata;
	struct adapter *adapter = ARRAY_ADD(adapters->items, adapters->count);

	return adapter ? rdma_parse_device(message, &adapter->device, &adapter->mads) : -ENOMEM;
}

static int keep_node(struct nlmsghdr *message, void *userdata)
{
	return rdma_parse_node(message, userdata);
}

/* Without a device, the node is one that all share; without a port, one that the device's ports
 * share. The kernel tries to load the module for a node that it lacks. */
static int read_node(struct netlink *netlink, const char *type, const struct rdma_device *device,
		     struct device_node *node, struct error *error)
{
	struct nl_msg *message =
		device ? rdma_device_request(RDMA_NLDEV_CMD_GET_CHARDEV, 0, device->index)
		       : rdma_request(RDMA_NLDEV_CMD_GET_CHARDEV, 0);
	int r;

	netlink_put_text(&message, RDMA_NLDEV_ATTR_CHARDEV_TYPE, type);
	netlink_put_nonzero(&message, RDMA_NLDEV_ATTR_PORT_INDEX, device ? device->port : 0);
	r = netlink_send(netlink, message, keep_node, node, error);
	return r == -ENOENT || r == -EOPNOTSUPP ? 0 : r;
}

static int add_port(struct nlmsghdr *message, void *userdata)
{
	const struct port_list *list = userdata;
	struct rdma_device device = *list->device;
	const int r = rdma_parse_port(message, &device);

	/* Port 0 is a switch's own. */
	if (r < 0 || device.port == 0)
		return r;
	return ARRAY_APPEND(list->devices->items, list->devices->count, device);
}

static int add_ports(struct netlink *netlink, struct adapter *adapter, struct rdma_devices *devices,
		     struct error *error)
{
	struct rdma_device *device = &adapter->device;
	struct port_list list = { .device = device, .devices = devices };
	const bool umad = adapter->mads && rdma_sysfs_has_umad(PCI_SYSFS);
	const size_t first = devices->count;
	int r = read_node(netlink, "uverbs", device, &device->nodes[RDMA_NODE_UVERBS], error);

	if (r >= 0)
		r = netlink_send(
			netlink,
			rdma_device_request(RDMA_NLDEV_CMD_PORT_GET, NLM_F_DUMP, device->index),
			add_port, &list, error);
	for (size_t i = first; umad && r >= 0 && i < devices->count; i++)
		r = read_node(netlink, "umad", &devices->items[i],
			      &devices->items[i].nodes[RDMA_NODE_UMAD], error);

	/* It has gone, or is half registered. The other devices are still of use. */
	if (r == -EINVAL || r == -ENODEV) {
		devices->count = first;
		return 0;
	}
	return r < 0 ? error_prefix(error, r, "%s", device->name) : 0;
}

static int list_devices(struct netlink *netlink, struct rdma_devices *devices, struct error *error)
{
	CLEANUP(adapters_clear) struct adapters adapters = { 0 };
	struct device_node cm = { 0 };
	int r = netlink_send(netlink, rdma_request(RDMA_NLDEV_CMD_GET, NLM_F_DUMP), add_adapter,
			     &adapters, error);

	if (r >= 0 && adapters.count > 0)
		r = read_node(netlink, "rdma_cm", NULL, &cm, error);
	for (size_t i = 0; r >= 0 && i < adapters.count; i++) {
		struct rdma_device *device = &adapters.items[i].device;

		device->nodes[RDMA_NODE_CM] = cm;
		if (netlink_netns_fd(netlink) < 0)
			rdma_sysfs_pci(PCI_SYSFS, device->name, device->pci);
		r = add_ports(netlink, &adapters.items[i], devices, error);
	}
	return r;
}

int rdma_list(int netns_fd, struct rdma_devices *ret, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	struct rdma_devices devices = { 0 };
	int r = rdma_socket_open(netns_fd, &netlink, error);

	if (r >= 0)
		r = list_devices(netlink, &devices, error);
	else if (r == -ENODEV)
		r = 0;
	if (r < 0) {
		rdma_devices_clear(&devices);
		return error_prefix(error, r, "cannot list the RDMA devices");
	}
	*ret = devices;
	return 0;
}

void rdma_devices_clear(struct rdma_devices *devices)
{
	free(devices->items);
	*devices = (struct rdma_devices){ 0 };
}

static int change_here(void *userdata)
{
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	const struct change *change = userdata;
	int r = rdma_socket_open(-1, &netlink, change->error);
	struct nl_msg *message;

	if (r < 0)
		return r;
	message = rdma_device_request(RDMA_NLDEV_CMD_SET, 0, change->index);
	netlink_put(&message, change->type, change->value, change->size);
	r = netlink_send(netlink, message, NULL, NULL, change->error);
	if (r == -EINVAL && rdma_socket_lacks(netlink, change->index))
		return error_set(change->error, -ENODEV, "it is not there");
	return r;
}

/* The kernel moves a device out of the sending thread's namespace, whichever the socket is in. */
static int change(int netns_fd, uint32_t index, int type, const void *value, size_t size,
		  struct error *error)
{
	error_write(error, 0, "cannot enter its namespace");
	return netns_run(netns_fd, change_here,
			 &(struct change){ index, type, value, size, error });
}

int rdma_move(int netns_fd, uint32_t index, int target_netns_fd, struct error *error)
{
	CLEANUP(fd_close) int host = -1;
	uint32_t target = (uint32_t)target_netns_fd;
	int r;

	if (target_netns_fd < 0) {
		host = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
		if (host < 0)
			return error_errno(error, -errno, "cannot open the host's namespace");
		target = (uint32_t)host;
	}
	r = change(netns_fd, index, RDMA_NLDEV_NET_NS_FD, &target, sizeof(target), error);
	if (r == -EOPNOTSUPP)
		return error_set(
			error, r,
			"cannot move the RDMA device: its driver cannot change namespace, or the kernel is not in exclusive mode");
	return r < 0 ? error_prefix(error, r, "cannot move the RDMA device") : 0;
}

int rdma_rename(int netns_fd, uint32_t index, const char *name, struct error *error)
{
	const int r =
		change(netns_fd, index, RDMA_NLDEV_ATTR_DEV_NAME, name, strlen(name) + 1, error);

	return r < 0 ? error_prefix(error, r, "cannot rename the RDMA device to %s", name) : 0;
}
