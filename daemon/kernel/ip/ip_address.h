/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"
#include "base/array.h"

struct error;
struct netlink;
struct nlmsghdr;

/* An address as the kernel has it. */
struct ip_address {
	int ifindex;
	struct prefix prefix; /* the local address; with a peer, the length is the peer's */
	struct ip peer;
	struct ip broadcast;
	char label[LINK_NAME_SIZE];
	uint8_t scope;
	uint8_t protocol; /* IFAPROT_*; always 0 before Linux 5.18 */
	uint32_t flags; /* IFA_F_* */
	uint32_t metric; /* of its prefix route */
	uint64_t valid_until_sec; /* or IP_FOREVER */
	uint64_t preferred_until_sec;
};

struct ip_addresses {
	struct ip_address *items;
	size_t count;
};

/* -ENOMSG: not an IPv4 or IPv6 address. -EBADMSG: malformed. */
int ip_address_parse(struct nlmsghdr *message, struct ip_address *ret);
/* The network that the address puts on the link. */
struct prefix ip_address_subnet(const struct ip_address *address);

/* In the kernel's order. An ifindex of 0 means all links. */
int ip_addresses_read(struct netlink *netlink, int ifindex, struct ip_addresses *ret,
		      struct error *error);
bool ip_addresses_contain(const struct ip_addresses *addresses, const struct ip *ip);
DEFINE_LIST_CLEAR(ip_addresses)

/* Updates an address that is there, and enables IPv6 on the link if it has to. */
int ip_address_add(struct netlink *netlink, const struct ip_address *address, struct error *error);
/* An address that is not there counts as removed. */
int ip_address_remove(struct netlink *netlink, const struct ip_address *address,
		      struct error *error);
