/* SPDX-License-Identifier: Apache-2.0 */
#include <linux/rtnetlink.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/pci/switchdev.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input is the payload of a message, whose length netlink_call() has checked. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) struct nlmsghdr *message = malloc(NLMSG_LENGTH(size));
	CLEANUP(link_clear) struct link link = { 0 };

	if (!message)
		return 0;
	*message = (struct nlmsghdr){ .nlmsg_len = NLMSG_LENGTH(size), .nlmsg_type = RTM_NEWLINK };
	memcpy(NLMSG_DATA(message), data, size);
	link_parse(message, &link);
	switchdev_in_reply(message);
	return 0;
}
