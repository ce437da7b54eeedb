/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/pod_addressing.h"

#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/ip/ip_address.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/ip_route.h"
#include "kernel/link/link.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/sysctl.h"
#include "model/settings.h"

#define USABLE_TIMEOUT_USEC (10 * USEC_PER_SEC)

struct sysctl {
	const char *key;
	const char *value;
};

/* A link that goes down and up keeps its addresses, and tells its neighbours. */
static const struct sysctl for_addresses[] = {
	{ "ipv4/conf/arp_notify", "1" },
	{ "ipv6/conf/ndisc_notify", "1" },
	{ "ipv6/conf/keep_addr_on_down", "1" },
	{ 0 },
};

/* A link answers ARP only for its own addresses, and asks only from them, as IPv6 always does. */
static const struct sysctl for_source_routing[] = {
	{ "ipv4/conf/arp_ignore", "1" },
	{ "ipv4/conf/arp_announce", "2" },
	{ 0 },
};

static int write_defaults(int netns_fd, const char *link_name, const struct sysctl *sysctl,
			  struct error *error)
{
	for (; sysctl->key; sysctl++) {
		const int r = sysctl_write(netns_fd, link_name, sysctl->key, sysctl->value, error);

		/* IPv6's are missing from a kernel without it, and below its least MTU. */
		if (r < 0 && r != -ENOENT)
			return r;
	}
	return 0;
}

int pod_sysctls_apply(struct netlink *netlink, const struct settings *settings, struct error *error)
{
	const struct labels *own = &settings->sysctls;
	const char *name = settings_interface(settings);
	const int netns_fd = netlink_netns_fd(netlink);
	int r = 0;

	if (settings->ipam || settings->addressing.address_count > 0)
		r = write_defaults(netns_fd, name, for_addresses, error);
	if (r == 0 && settings->source_routing)
		r = write_defaults(netns_fd, name, for_source_routing, error);
	for (size_t i = 0; r == 0 && i < own->count; i++)
		r = sysctl_write(netns_fd, name, own->items[i].key, own->items[i].value, error);
	return r;
}

static struct ip broadcast_of(const struct prefix *prefix)
{
	struct ip ip = prefix->ip;

	if (ip.family != AF_INET || prefix->length > 30)
		return (struct ip){ 0 };
	for (size_t bit = prefix->length; bit < 32; bit++)
		ip.bytes[bit / 8] |= (uint8_t)(0x80U >> bit % 8);
	return ip;
}

static bool is_local(const struct ip_route *route)
{
	return route->type == RTN_LOCAL;
}

/* The first IPv6 address that has none of these local routes, or NULL. */
static const struct prefix *find_unrouted(const struct addressing *addressing,
					  const struct ip_routes *local)
{
	for (size_t i = 0; i < addressing->address_count; i++) {
		const struct prefix *prefix = &addressing->addresses[i].prefix;
		bool found = prefix->ip.family != AF_INET6;

		for (size_t j = 0; !found && j < local->count; j++)
			found = ip_equal(&local->items[j].to.ip, &prefix->ip);
		if (!found)
			return prefix;
	}
	return NULL;
}

/* Even without DAD, an IPv6 address receives nothing until a kernel work item has given it its
 * local route. */
static int wait_until_usable(struct netlink *netlink, int ifindex,
			     const struct addressing *addressing, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + USABLE_TIMEOUT_USEC;
	const struct prefix *waiting = find_unrouted(addressing, &(struct ip_routes){ 0 });
	CLEANUP(link_clear) struct link link = { 0 };
	int r;

	if (!waiting)
		return 0;
	r = link_get(netlink, ifindex, &link, error);
	if (r < 0 || !(link.flags & IFF_UP))
		return r;
	do {
		CLEANUP(ip_routes_clear) struct ip_routes local = { 0 };

		r = ip_routes_read(netlink, ifindex, is_local, &local, error);
		if (r < 0)
			return r;
		waiting = find_unrouted(addressing, &local);
		if (!waiting)
			return 0;
	} while (clock_pause_before(deadline_usec));
	return error_set(error, -ETIMEDOUT, "the address %s did not become usable",
			 prefix_text(waiting).text);
}

int pod_addresses_add(struct netlink *netlink, int ifindex, const struct addressing *addressing,
		      struct error *error)
{
	for (size_t i = 0; i < addressing->address_count; i++) {
		const struct prefix *prefix = &addressing->addresses[i].prefix;
		const struct ip_address address = {
			.ifindex = ifindex,
			.prefix = *prefix,
			.broadcast = broadcast_of(prefix),
			.flags = prefix->ip.family == AF_INET6 ? IFA_F_NODAD : 0,
			.valid_until_sec = IP_FOREVER,
			.preferred_until_sec = IP_FOREVER,
		};
		const int r = ip_address_add(netlink, &address, error);

		if (r < 0)
			return r;
	}
	return wait_until_usable(netlink, ifindex, addressing, error);
}

int pod_addresses_flush(struct netlink *netlink, int ifindex, struct error *error)
{
	CLEANUP(ip_addresses_clear) struct ip_addresses addresses = { 0 };
	int first = ip_addresses_read(netlink, ifindex, &addresses, error);

	/* Backwards, so that no secondary address is promoted on the way. */
	for (size_t i = addresses.count; i > 0; i--) {
		const int r =
			ip_address_remove(netlink, &addresses.items[i - 1], first ? NULL : error);

		first = first ? first : r;
	}
	return first;
}
