/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/rdma/rdma_counters.h"

#include <rdma/rdma_netlink.h>

#include "base/error.h"
#include "base/text.h"
#include "kernel/netlink/message.h"
#include "kernel/pci/pci_function.h"
#include "kernel/rdma/rdma_socket.h"
#include "kernel/rdma/rdma_sysfs.h"

static int gone(struct error *error)
{
	return error_set(error, -ENODEV, "it is not there");
}

static int add_counters(struct nlmsghdr *message, void *userdata)
{
	return rdma_parse_counters(message, userdata);
}

static int read_driver_counters(struct netlink *netlink, const struct rdma_device *device,
				struct rdma_counters *counters, struct error *error)
{
	struct nl_msg *message = rdma_device_request(RDMA_NLDEV_CMD_STAT_GET, 0, device->index);
	int r;

	netlink_put_u32(&message, RDMA_NLDEV_ATTR_PORT_INDEX, device->port);
	r = netlink_send(netlink, message, add_counters, counters, error);
	if (r == -EINVAL && rdma_socket_lacks(netlink, device->index))
		return gone(error);
	/* The driver has none. */
	return r == -EINVAL || r == -EOPNOTSUPP ? 0 : r;
}

/* Only sysfs has these, and only that of the namespace which owns the device. */
static int read_standard_counters(struct netlink *netlink, const struct rdma_device *device,
				  struct rdma_counters *counters, struct error *error)
{
	CLEANUP(fd_close) int mount = -1;
	char sysfs[32] = PCI_SYSFS;
	bool exclusive = false;

	if (netlink_netns_fd(netlink) >= 0) {
		const int r = rdma_socket_exclusive(netlink, &exclusive, error);

		if (r < 0)
			return r;
	}
	if (exclusive) {
		mount = rdma_sysfs_open(netlink_netns_fd(netlink));
		if (mount < 0)
			return 0;
		TEXT_FORMAT(sysfs, "/proc/self/fd/%d", mount);
	}
	return rdma_sysfs_counters(sysfs, device, counters) < 0 ? error_no_memory(error) : 0;
}

int rdma_counters_read(int netns_fd, const struct rdma_device *device, struct rdma_counters *ret,
		       struct error *error)
{
	CLEANUP(rdma_counters_clear) struct rdma_counters counters = { 0 };
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	int r = rdma_socket_open(netns_fd, &netlink, error);

	if (r >= 0)
		r = read_driver_counters(netlink, device, &counters, error);
	if (r >= 0)
		r = read_standard_counters(netlink, device, &counters, error);
	if (r < 0)
		return error_prefix(error, r, "cannot read the counters of %s", device->name);
	*ret = TAKE_STRUCT(counters);
	return 0;
}

static int add_users(struct nlmsghdr *message, void *userdata)
{
	return rdma_parse_users(message, userdata);
}

static int read_objects(struct netlink *netlink, int command, const struct rdma_device *device,
			struct rdma_users *users, struct error *error)
{
	struct nl_msg *message = rdma_device_request(command, NLM_F_DUMP, device->index);
	const int r = netlink_send(netlink, message, add_users, users, error);

	return r == -EINVAL && rdma_socket_lacks(netlink, device->index) ? gone(error) : r;
}

int rdma_users_read(int netns_fd, const struct rdma_device *device, struct rdma_users *ret,
		    struct error *error)
{
	CLEANUP(rdma_users_clear) struct rdma_users users = { 0 };
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	int r = rdma_socket_open(netns_fd, &netlink, error);

	if (r >= 0)
		r = read_objects(netlink, RDMA_NLDEV_CMD_RES_QP_GET, device, &users, error);
	if (r >= 0)
		r = read_objects(netlink, RDMA_NLDEV_CMD_RES_MR_GET, device, &users, error);
	if (r < 0)
		return error_prefix(error, r, "cannot list the objects of %s", device->name);
	*ret = TAKE_STRUCT(users);
	return 0;
}
