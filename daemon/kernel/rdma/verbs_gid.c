/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/rdma/verbs_gid.h"

#include <linux/if_ether.h>
#include <string.h>
#include <sys/socket.h>

struct ip gid_of_address(const struct ip *address)
{
	struct ip gid = { .family = AF_INET6, .bytes = { [10] = 0xff, [11] = 0xff } };

	if (address->family == AF_INET6)
		return *address;
	memcpy(gid.bytes + 12, address->bytes, 4);
	return gid;
}

/* RoCE has this one even where IPv6 is off. */
static struct ip gid_of_mac(const uint8_t *mac)
{
	return (struct ip){ .family = AF_INET6,
			    .bytes = { 0xfe, 0x80, [8] = mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe,
				       mac[3], mac[4], mac[5] } };
}

bool gid_belongs(const struct ip *gid, int gid_ifindex, const struct gid_owner *owner)
{
	const struct ip from_mac = gid_of_mac(owner->mac.bytes);

	if (gid_ifindex == 0 || owner->ifindex == 0)
		return true;
	if (gid_ifindex != owner->ifindex)
		return false;
	for (size_t i = 0; i < owner->addresses.count; i++) {
		const struct ip from_address = gid_of_address(&owner->addresses.items[i].prefix.ip);

		if (ip_equal(gid, &from_address))
			return true;
	}
	return owner->mac.length == ETH_ALEN && ip_equal(gid, &from_mac);
}

int gid_rank(const struct ip *gid, bool roce_v2)
{
	const struct ip mapped = gid_of_address(&(struct ip){ .family = AF_INET });
	const bool ipv4 = memcmp(gid->bytes, mapped.bytes, 12) == 0;

	return 4 * roce_v2 + 2 * ipv4 + !ip_is_link_local(gid);
}
