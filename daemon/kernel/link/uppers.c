/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/uppers.h"

#include <linux/rtnetlink.h>
#include <sys/random.h>

#include "base/error.h"
#include "base/text.h"
#include "kernel/netlink/message.h"
#include "kernel/netlink/nsid.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"

#define REMOVE_ROUNDS 4
#define NESTING_MAX 8 /* the kernel's MAX_NEST_DEV */
/* A group is deleted under the RTNL lock, which every other attach needs meanwhile. */
#define GROUP_SIZE 256

/* IFLA_LINK alone proves nothing: it also names the peer of a veth or netkit, and the link that a
 * tunnel sends through. */
static bool is_upper_kind(const char *kind)
{
	static const char *const kinds[] = { "vlan",   "macvlan", "macvtap",
					     "ipvlan", "ipvtap",  "macsec" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_equal(kind, kinds[i]))
			return true;
	return false;
}

/* An IPoIB partition may name its parent's ifindex without saying that the parent is in another
 * namespace. The two always share their device. */
static bool is_local_partition(const struct links *links, const struct link *link)
{
	if (!text_equal(link->kind, "ipoib") || link->lower == link->ifindex)
		return false;
	for (size_t i = 0; i < links->count; i++)
		if (links->items[i].ifindex == link->lower)
			return text_equal(links->items[i].parent, link->parent);
	return false;
}

static int add_upper(struct uppers *uppers, const struct link *link, int32_t nsid)
{
	struct upper *upper = ARRAY_ADD(uppers->items, uppers->count);

	if (!upper)
		return -ENOMEM;
	*upper = (struct upper){ .lower = link->lower, .ifindex = link->ifindex, .nsid = nsid };
	TEXT_COPY(upper->name, link->name);
	TEXT_COPY(upper->kind, link->kind);
	return 0;
}

int uppers_add_local(const struct links *links, struct uppers *uppers)
{
	for (size_t i = 0; i < links->count; i++) {
		const struct link *link = &links->items[i];

		if (link->lower <= 0 || link->lower_nsid >= 0)
			continue;
		if ((is_upper_kind(link->kind) || is_local_partition(links, link)) &&
		    add_upper(uppers, link, -1) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* In a peer's dump, a lower link's namespace goes by our id for it. If that namespace is ours, the
 * dump makes the kernel give it an id for itself, so `own_nsid` may be known only afterwards. */
static int add_peer(struct netlink *netlink, int32_t nsid, int32_t *own_nsid, struct uppers *uppers,
		    struct error *error)
{
	CLEANUP(links_clear) struct links links = { 0 };
	int r = link_list_peer(netlink, nsid, &links, error);

	/* The peer is gone. */
	if (r == -EINVAL || r == -ENOENT || r == -ENODEV)
		return 0;
	if (r < 0)
		return r;

	for (size_t i = 0; i < links.count; i++) {
		const struct link *link = &links.items[i];

		if (link->lower <= 0 || link->lower_nsid < 0 || !is_upper_kind(link->kind))
			continue;
		if (*own_nsid < 0 && (r = nsid_of_own(netlink, own_nsid, error)) < 0)
			return r;
		if (link->lower_nsid == *own_nsid && add_upper(uppers, link, nsid) < 0)
			return error_no_memory(error);
	}
	return 0;
}

int uppers_add_peers(struct netlink *netlink, int skip_netns_fd, struct uppers *uppers,
		     struct error *error)
{
	CLEANUP(nsids_clear) struct nsids nsids = { 0 };
	int32_t own_nsid = -1, skip_nsid = -1;
	int r = nsids_list(netlink, &nsids, error);

	if (r < 0 || nsids.count == 0)
		return r;
	r = nsid_of_own(netlink, &own_nsid, error);
	if (r == 0 && skip_netns_fd >= 0)
		r = nsid_of(netlink, skip_netns_fd, &skip_nsid, error);

	for (size_t i = 0; r == 0 && i < nsids.count; i++)
		if (nsids.items[i] != own_nsid && nsids.items[i] != skip_nsid)
			r = add_peer(netlink, nsids.items[i], &own_nsid, uppers, error);
	return r;
}

int uppers_list(struct netlink *netlink, int skip_netns_fd, struct uppers *ret, struct error *error)
{
	CLEANUP(uppers_clear) struct uppers uppers = { 0 };
	CLEANUP(links_clear) struct links links = { 0 };
	int r = link_list(netlink, &links, error);

	if (r < 0)
		return r;
	if (uppers_add_local(&links, &uppers) < 0)
		return error_no_memory(error);
	r = uppers_add_peers(netlink, skip_netns_fd, &uppers, error);
	if (r < 0)
		return r;
	*ret = TAKE_STRUCT(uppers);
	return 0;
}

static int delete_upper(struct netlink *netlink, const struct upper *upper, struct error *error)
{
	struct nl_msg *message = link_request(RTM_DELLINK, 0, upper->ifindex);
	int r;

	if (upper->nsid >= 0)
		netlink_put_u32(&message, IFLA_TARGET_NETNSID, upper->nsid);
	r = netlink_send(netlink, message, NULL, NULL, error);
	/* The link, or its namespace, went away by itself. */
	if (r == -ENODEV || (r == -EINVAL && upper->nsid >= 0))
		return 0;
	if (r < 0)
		return error_prefix(error, r, "cannot delete the %s %s", upper->kind, upper->name);
	return 0;
}

/* Each deletion waits for the kernel's grace periods, and a group waits once. Its number is random,
 * so that no other link has it. The socket must be in the links' own namespace. */
static bool delete_as_group(struct netlink *netlink, const struct upper *items, size_t count)
{
	struct nl_msg *message;
	uint32_t group;

	if (getrandom(&group, sizeof(group), GRND_INSECURE) != sizeof(group))
		return false;
	/* The kernel takes it as an int, and 0 is every link's. */
	group = (group & INT32_MAX) | 1U << 30;
	for (size_t i = 0; i < count; i++) {
		const int r = link_set_attribute(netlink, items[i].ifindex, IFLA_GROUP, &group,
						 sizeof(group), NULL);

		if (r < 0 && r != -ENODEV)
			return false;
	}
	message = link_request(RTM_DELLINK, 0, 0);
	netlink_put_u32(&message, IFLA_GROUP, group);
	return netlink_send(netlink, message, NULL, NULL, NULL) == 0;
}

struct peer {
	struct netlink *from;
	int32_t nsid;
	struct netlink *inside;
};

static int open_if_peer(int netns_fd, void *userdata)
{
	struct peer *peer = userdata;
	int32_t nsid = -1;

	if (nsid_of(peer->from, netns_fd, &nsid, NULL) < 0 || nsid != peer->nsid)
		return 0;
	return netlink_open(netns_fd, NETLINK_ROUTE, &peer->inside) ?: 1;
}

/* They are all in one namespace. A group cannot be set from outside, so those in a namespace that
 * no process or mount shows go one by one. Tries them all, and reports the first error. */
static int delete_in_namespace(struct netlink *netlink, const struct upper *items, size_t count,
			       struct error *error)
{
	struct peer peer = { .from = netlink, .nsid = items[0].nsid };
	struct netlink *inside;
	int first = 0;

	if (peer.nsid >= 0 && count > 1)
		netns_each_visible(open_if_peer, &peer);
	inside = peer.nsid < 0 ? netlink : peer.inside;
	/* From the newest, since one that goes takes those above it along, one at a time. */
	for (size_t end = count, start; end > 0; end = start) {
		start = end > GROUP_SIZE ? end - GROUP_SIZE : 0;
		if (inside && count > 1 && delete_as_group(inside, items + start, end - start))
			continue;
		for (size_t i = start; i < end; i++) {
			const int r = delete_upper(netlink, &items[i], first < 0 ? NULL : error);

			first = first ?: r;
		}
	}
	netlink_free(&peer.inside);
	return first;
}

/* Also through others, as a VLAN on a macvlan is. */
static bool is_above(const struct uppers *uppers, const struct upper *upper, int ifindex)
{
	for (int depth = 0; depth < NESTING_MAX; depth++) {
		const int lower = upper->lower;

		if (lower == ifindex)
			return true;
		for (upper = uppers->items; upper->nsid >= 0 || upper->ifindex != lower;)
			if (++upper == uppers->items + uppers->count)
				return false;
	}
	return false;
}

/* The list has each namespace's together. Returns how many it found, or the first error. */
static int delete_listed(struct netlink *netlink, const struct uppers *uppers, int ifindex,
			 struct error *error)
{
	CLEANUP(uppers_clear) struct uppers above = { 0 };
	int first = 0;

	for (size_t i = 0; i < uppers->count; i++)
		if (is_above(uppers, &uppers->items[i], ifindex) &&
		    ARRAY_APPEND(above.items, above.count, uppers->items[i]) < 0)
			return error_no_memory(error);
	for (size_t start = 0, end = 0; start < above.count; start = end) {
		int r;

		while (end < above.count && above.items[end].nsid == above.items[start].nsid)
			end++;
		r = delete_in_namespace(netlink, above.items + start, end - start,
					first < 0 ? NULL : error);
		first = first ?: r;
	}
	return first < 0 ? first : (int)above.count;
}

static int delete_above(struct netlink *netlink, int skip_netns_fd, int ifindex,
			struct error *error)
{
	CLEANUP(uppers_clear) struct uppers uppers = { 0 };
	const int r = uppers_list(netlink, skip_netns_fd, &uppers, error);

	return r < 0 ? r : delete_listed(netlink, &uppers, ifindex, error);
}

int uppers_remove(struct netlink *netlink, int skip_netns_fd, int ifindex, struct error *error)
{
	/* One that was moved between the look and the deletion shows in the next look. */
	for (int round = 0; round < REMOVE_ROUNDS; round++) {
		const int r = delete_above(netlink, skip_netns_fd, ifindex, error);

		if (r <= 0)
			return r;
	}
	return error_set(error, -EBUSY, "links keep appearing above link %d", ifindex);
}

int uppers_remove_from_afar(struct netlink *host, int netns_fd, int ifindex, struct error *error)
{
	CLEANUP(uppers_clear) struct uppers uppers = { 0 };
	CLEANUP(nsids_clear) struct nsids nsids = { 0 };
	int32_t lower_nsid = -1;
	int r = nsid_assign(host, netns_fd) < 0 ? error_no_memory(error) : 0;

	if (r == 0)
		r = nsids_assign_visible(host, error);
	if (r == 0)
		r = nsid_of(host, netns_fd, &lower_nsid, error);
	if (r == 0 && lower_nsid >= 0)
		r = nsids_list(host, &nsids, error);
	for (size_t i = 0; r == 0 && i < nsids.count; i++)
		if (nsids.items[i] != lower_nsid)
			r = add_peer(host, nsids.items[i], &lower_nsid, &uppers, error);
	if (r == 0)
		r = delete_listed(host, &uppers, ifindex, error);
	return r < 0 ? r : 0;
}
