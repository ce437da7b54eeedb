/* SPDX-License-Identifier: Apache-2.0 */
/* The input is the payload of a netlink message, which every parser of RDMA replies is given. */
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "base/text.h"
#include "kernel/rdma/rdma.h"
#include "kernel/rdma/rdma_counters.h"
#include "kernel/rdma/rdma_message.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free)
	struct nlmsghdr *message = message_of(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, 1), data, size);
	CLEANUP(rdma_counters_clear) struct rdma_counters counters = { 0 };
	CLEANUP(rdma_users_clear) struct rdma_users users = { 0 };
	struct rdma_device device;
	struct device_node node;
	bool flag;

	(void)rdma_parse_exclusive(message, &flag);
	if (rdma_parse_device(message, &device, &flag) == 0 &&
	    (!device.name[0] || strlen(device.name) >= sizeof(device.name)))
		abort();
	if (rdma_parse_port(message, &device) == 0 && device.ifindex < 0)
		abort();
	if (rdma_parse_node(message, &node) == 0 &&
	    strpbrk(text_after(node.path, "/dev/infiniband/"), "./"))
		abort();
	(void)rdma_parse_counters(message, &counters);
	(void)rdma_parse_users(message, &users);
	for (size_t i = 0; i < users.count; i++)
		if (users.items[i].pid < 0)
			abort();
	return 0;
}
