/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/rdma/rdma_socket.h"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "base/error.h"
#include "kernel/netlink/message.h"
#include "kernel/pci/pci_function.h"
#include "kernel/rdma/rdma_message.h"
#include "kernel/rdma/rdma_sysfs.h"

int rdma_socket_open(int netns_fd, struct netlink **ret, struct error *error)
{
	int r;

	/* Asking for the socket would load the module. */
	if (!rdma_sysfs_is_loaded(PCI_SYSFS))
		return error_set(error, -ENODEV, "the kernel has not loaded RDMA support");
	r = netlink_open(netns_fd, NETLINK_RDMA, ret);
	return r < 0 ? error_errno(error, r, "cannot open RDMA netlink") : 0;
}

static int keep_exclusive(struct nlmsghdr *message, void *userdata)
{
	return rdma_parse_exclusive(message, userdata);
}

int rdma_socket_exclusive(struct netlink *netlink, bool *ret, struct error *error)
{
	bool exclusive = false;
	const int r = netlink_send(netlink, rdma_request(RDMA_NLDEV_CMD_SYS_GET, 0), keep_exclusive,
				   &exclusive, error);

	if (r < 0)
		return error_prefix(error, r, "cannot read the RDMA namespace mode");
	*ret = exclusive;
	return 0;
}

bool rdma_socket_lacks(struct netlink *netlink, uint32_t index)
{
	struct nl_msg *message = rdma_device_request(RDMA_NLDEV_CMD_GET, 0, index);

	return netlink_send(netlink, message, NULL, NULL, NULL) == -EINVAL;
}
