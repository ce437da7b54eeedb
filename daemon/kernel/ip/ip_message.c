/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/ip_message.h"

#include "base/clock.h"
#include "base/error.h"
#include "kernel/netlink/message.h"

#define DUMP_ATTEMPTS 4

static int take_reply(struct nlmsghdr *message, void *userdata)
{
	const struct ip_dump *dump = userdata;
	const int r = dump->reply(message, dump->userdata);

	return r == -ENOMSG ? 0 : r;
}

static int dump_once(struct netlink *netlink, const struct ip_dump *dump, struct error *error)
{
	CLEANUP(netlink_message_free) struct nl_msg *message = NULL;
	int r;

	message = netlink_message(dump->type, NLM_F_DUMP, dump->header, dump->header_size);
	if (dump->link_attribute)
		netlink_put_nonzero(&message, dump->link_attribute, dump->ifindex);
	if (!message)
		return error_no_memory(error);
	if (!dump->ifindex)
		return netlink_call(netlink, message, take_reply, (void *)dump, error);
	r = netlink_call_filtered(netlink, message, take_reply, (void *)dump, error);
	/* A link that is gone has nothing. */
	return r == -ENODEV ? 0 : r;
}

int ip_message_dump(struct netlink *netlink, const struct ip_dump *dump, struct error *error)
{
	int r = dump_once(netlink, dump, error);

	for (int attempt = 1;
	     r == 0 && dump->restart && netlink_was_interrupted(netlink) && attempt < DUMP_ATTEMPTS;
	     attempt++) {
		dump->restart(dump->userdata);
		r = dump_once(netlink, dump, error);
	}
	return r;
}

int ip_message_parse(struct nlmsghdr *message, uint16_t type, size_t header_size,
		     struct nlattr **attributes, int max)
{
	if (message->nlmsg_type != type)
		return -ENOMSG;
	return nlmsg_parse(message, (int)header_size, attributes, max, NULL) < 0 ? -EBADMSG : 0;
}

uint64_t ip_deadline_after(uint32_t lifetime_sec)
{
	if (lifetime_sec == UINT32_MAX)
		return IP_FOREVER;
	return clock_now_usec() / USEC_PER_SEC + lifetime_sec;
}

uint32_t ip_lifetime_until(uint64_t deadline_sec)
{
	const uint64_t now_sec = clock_now_usec() / USEC_PER_SEC;

	if (deadline_sec <= now_sec)
		return 0;
	return deadline_sec - now_sec < UINT32_MAX ? (uint32_t)(deadline_sec - now_sec)
						   : UINT32_MAX;
}

bool ip_is_unspecified(const struct ip *ip)
{
	const struct ip zero = { .family = ip->family };

	return ip_equal(ip, &zero);
}
