/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/ip_address.h"

#include <linux/rtnetlink.h>

#include "base/error.h"
#include "kernel/ip/ip_message.h"
#include "kernel/link/link.h"
#include "kernel/netlink/message.h"
#include "kernel/ns/sysctl.h"

struct address_reader {
	int ifindex;
	struct ip_addresses addresses;
};

static bool get_attributes(struct nlattr *const *attributes, uint8_t family,
			   struct ip_address *address, struct ifa_cacheinfo *lifetimes)
{
	return netlink_get_ip(attributes[IFA_LOCAL], family, &address->prefix.ip) &&
	       netlink_get_ip(attributes[IFA_ADDRESS], family, &address->peer) &&
	       netlink_get_ip(attributes[IFA_BROADCAST], family, &address->broadcast) &&
	       netlink_get_text(attributes[IFA_LABEL], address->label, sizeof(address->label)) &&
	       netlink_get(attributes[IFA_FLAGS], &address->flags, sizeof(uint32_t)) &&
	       netlink_get(attributes[IFA_RT_PRIORITY], &address->metric, sizeof(uint32_t)) &&
	       netlink_get(attributes[IFA_PROTO], &address->protocol, sizeof(uint8_t)) &&
	       netlink_get(attributes[IFA_CACHEINFO], lifetimes, sizeof(*lifetimes));
}

int ip_address_parse(struct nlmsghdr *message, struct ip_address *ret)
{
	struct ifa_cacheinfo lifetimes = { .ifa_prefered = UINT32_MAX, .ifa_valid = UINT32_MAX };
	const struct ifaddrmsg *header = nlmsg_data(message);
	struct nlattr *attributes[IFA_MAX + 1];
	struct ip_address address;
	const uint16_t type = message->nlmsg_type == RTM_DELADDR ? RTM_DELADDR : RTM_NEWADDR;
	const int r = ip_message_parse(message, type, sizeof(*header), attributes, IFA_MAX);

	if (r < 0)
		return r;
	if (header->ifa_family != AF_INET && header->ifa_family != AF_INET6)
		return -ENOMSG;
	address = (struct ip_address){
		.ifindex = (int)header->ifa_index,
		.prefix.length = header->ifa_prefixlen,
		.scope = header->ifa_scope,
		.flags = header->ifa_flags,
	};
	if (!get_attributes(attributes, header->ifa_family, &address, &lifetimes))
		return -EBADMSG;

	/* Without a peer, IPv4 sends the address twice and IPv6 in the peer's place. */
	if (!address.prefix.ip.family)
		address.prefix.ip = address.peer;
	if (ip_equal(&address.peer, &address.prefix.ip))
		address.peer = (struct ip){ 0 };
	if (!address.prefix.ip.family || address.prefix.length > ip_size(&address.prefix.ip) * 8)
		return -EBADMSG;

	/* A permanent IPv4 address shows that it is deprecated by the flag alone. */
	if (address.flags & IFA_F_DEPRECATED)
		lifetimes.ifa_prefered = 0;
	address.preferred_until_sec = ip_deadline_after(lifetimes.ifa_prefered);
	address.valid_until_sec = ip_deadline_after(lifetimes.ifa_valid);
	*ret = address;
	return 0;
}

struct prefix ip_address_subnet(const struct ip_address *address)
{
	struct prefix prefix = address->prefix;

	if (address->peer.family == AF_INET)
		prefix.ip = address->peer;
	return prefix_network(&prefix);
}

static int collect_address(struct nlmsghdr *message, void *userdata)
{
	struct address_reader *reader = userdata;
	struct ip_address address;
	const int r = ip_address_parse(message, &address);

	if (r < 0 || (reader->ifindex && address.ifindex != reader->ifindex))
		return r;
	return ARRAY_APPEND(reader->addresses.items, reader->addresses.count, address);
}

static void discard_addresses(void *userdata)
{
	struct address_reader *reader = userdata;

	ip_addresses_clear(&reader->addresses);
}

int ip_addresses_read(struct netlink *netlink, int ifindex, struct ip_addresses *ret,
		      struct error *error)
{
	const struct ifaddrmsg header = { .ifa_index = (uint32_t)ifindex };
	struct address_reader reader = { .ifindex = ifindex };
	const struct ip_dump dump = {
		.type = RTM_GETADDR,
		.header = &header,
		.header_size = sizeof(header),
		.ifindex = ifindex,
		.reply = collect_address,
		.restart = discard_addresses,
		.userdata = &reader,
	};
	const int r = ip_message_dump(netlink, &dump, error);

	if (r < 0) {
		discard_addresses(&reader);
		return error_prefix(error, r, "cannot list the addresses");
	}
	*ret = reader.addresses;
	return 0;
}

bool ip_addresses_contain(const struct ip_addresses *addresses, const struct ip *ip)
{
	for (size_t i = 0; i < addresses->count; i++)
		if (ip_equal(&addresses->items[i].prefix.ip, ip))
			return true;
	return false;
}

static struct nl_msg *address_message(uint16_t type, uint16_t flags,
				      const struct ip_address *address)
{
	const struct ifaddrmsg header = {
		.ifa_family = address->prefix.ip.family,
		.ifa_prefixlen = address->prefix.length,
		.ifa_scope = address->scope,
		.ifa_index = (uint32_t)address->ifindex,
	};
	const struct ip *remote = address->peer.family ? &address->peer : &address->prefix.ip;
	struct nl_msg *message = netlink_message(type, flags, &header, sizeof(header));

	netlink_put_ip(&message, IFA_LOCAL, &address->prefix.ip);
	netlink_put_ip(&message, IFA_ADDRESS, remote);
	return message;
}

static int request_address(struct netlink *netlink, const struct ip_address *address,
			   struct error *error)
{
	struct nl_msg *message =
		address_message(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, address);
	const uint32_t valid_sec = ip_lifetime_until(address->valid_until_sec);
	const uint32_t preferred_sec = ip_lifetime_until(address->preferred_until_sec);
	const struct ifa_cacheinfo lifetimes = {
		.ifa_valid = valid_sec,
		.ifa_prefered = preferred_sec < valid_sec ? preferred_sec : valid_sec,
	};

	netlink_put_ip(&message, IFA_BROADCAST, &address->broadcast);
	netlink_put_nonzero(&message, IFA_FLAGS, address->flags);
	netlink_put_nonzero(&message, IFA_RT_PRIORITY, address->metric);
	if (address->label[0])
		netlink_put_text(&message, IFA_LABEL, address->label);
	if (address->protocol)
		netlink_put(&message, IFA_PROTO, &address->protocol, sizeof(address->protocol));
	netlink_put(&message, IFA_CACHEINFO, &lifetimes, sizeof(lifetimes));
	return netlink_send(netlink, message, NULL, NULL, error);
}

static int enable_ipv6(struct netlink *netlink, int ifindex, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	const int r = link_get(netlink, ifindex, &link, error);

	if (r < 0)
		return r;
	return sysctl_write(netlink_netns_fd(netlink), link.name, "ipv6/conf/disable_ipv6", "0",
			    error);
}

int ip_address_add(struct netlink *netlink, const struct ip_address *address, struct error *error)
{
	int r = request_address(netlink, address, error);

	/* A link that enters a namespace takes on its default for disable_ipv6. */
	if (r == -EACCES && address->prefix.ip.family == AF_INET6) {
		r = enable_ipv6(netlink, address->ifindex, error);
		if (r == 0)
			r = request_address(netlink, address, error);
	}
	if (r < 0)
		return error_prefix(error, r, "cannot add the address %s",
				    prefix_text(&address->prefix).text);
	return 0;
}

int ip_address_remove(struct netlink *netlink, const struct ip_address *address,
		      struct error *error)
{
	const int r =
		netlink_send(netlink, address_message(RTM_DELADDR, 0, address), NULL, NULL, error);

	if (r < 0 && r != -EADDRNOTAVAIL)
		return error_prefix(error, r, "cannot remove the address %s",
				    prefix_text(&address->prefix).text);
	return 0;
}
