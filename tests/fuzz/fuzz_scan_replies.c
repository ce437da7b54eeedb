/* SPDX-License-Identifier: Apache-2.0 */
#include <linux/rtnetlink.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/pci/switchdev.h"

#include "fuzz.h"

/* The input is the payload of a message, whose length netlink_call() has checked. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) struct nlmsghdr *message = message_of(RTM_NEWLINK, data, size);
	CLEANUP(link_clear) struct link link = { 0 };

	link_parse(message, &link);
	switchdev_in_reply(message);
	return 0;
}
