/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/netlink/message.h"

#include <string.h>

#include "base/error.h"
#include "base/net.h"

struct nl_msg *netlink_message(uint16_t type, uint16_t flags, const void *header, size_t size)
{
	struct nl_msg *message = nlmsg_alloc_simple(type, flags);

	if (message && size > 0 && nlmsg_append(message, (void *)header, size, NLMSG_ALIGNTO) < 0)
		netlink_message_free(&message);
	return message;
}

void netlink_message_free(struct nl_msg **message)
{
	nlmsg_free(TAKE_PTR(*message));
}

void netlink_put(struct nl_msg **message, int type, const void *value, size_t size)
{
	if (*message && nla_put(*message, type, (int)size, value) < 0)
		netlink_message_free(message);
}

void netlink_put_u32(struct nl_msg **message, int type, uint32_t value)
{
	netlink_put(message, type, &value, sizeof(value));
}

void netlink_put_text(struct nl_msg **message, int type, const char *text)
{
	netlink_put(message, type, text, strlen(text) + 1);
}

void netlink_put_nonzero(struct nl_msg **message, int type, uint32_t value)
{
	if (value)
		netlink_put_u32(message, type, value);
}

void netlink_put_ip(struct nl_msg **message, int type, const struct ip *ip)
{
	if (ip->family)
		netlink_put(message, type, ip->bytes, ip_size(ip));
}

struct nlattr *netlink_nest_start(struct nl_msg **message, int type)
{
	struct nlattr *nest = *message ? nla_nest_start(*message, type) : NULL;

	if (!nest)
		netlink_message_free(message);
	return nest;
}

void netlink_nest_end(struct nl_msg **message, struct nlattr *nest)
{
	if (*message && nla_nest_end(*message, nest) < 0)
		netlink_message_free(message);
}

int netlink_send(struct netlink *netlink, struct nl_msg *message,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error)
{
	const int r = message ? netlink_call(netlink, message, reply, userdata, error)
			      : error_no_memory(error);

	nlmsg_free(message);
	return r;
}

bool netlink_get(const struct nlattr *attribute, void *value, size_t size)
{
	if (!attribute)
		return true;
	if ((size_t)nla_len(attribute) != size)
		return false;
	memcpy(value, nla_data(attribute), size);
	return true;
}

bool netlink_get_text(const struct nlattr *attribute, char *text, size_t size)
{
	size_t length;

	if (!attribute)
		return true;
	length = strnlen(nla_data(attribute), (size_t)nla_len(attribute));
	if (length >= size)
		return false;
	memcpy(text, nla_data(attribute), length);
	text[length] = '\0';
	return true;
}

bool netlink_get_ip(const struct nlattr *attribute, uint8_t family, struct ip *ip)
{
	if (attribute)
		*ip = (struct ip){ .family = family };
	return netlink_get(attribute, ip->bytes, ip_size(ip));
}

bool netlink_get_hwaddr(const struct nlattr *attribute, struct hwaddr *hwaddr)
{
	if (!attribute)
		return true;
	if (nla_len(attribute) > HWADDR_MAX)
		return false;
	*hwaddr = (struct hwaddr){ .length = nla_len(attribute) };
	return netlink_get(attribute, hwaddr->bytes, hwaddr->length);
}

const struct nlattr *netlink_nested(const struct nlattr *nest, int type)
{
	return nest ? nla_find(nla_data(nest), nla_len(nest), type) : NULL;
}
