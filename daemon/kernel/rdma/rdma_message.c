/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/rdma/rdma_message.h"

#include <limits.h>
#include <rdma/rdma_netlink.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/text.h"
#include "kernel/netlink/message.h"

#define NODE_DIRECTORY "/dev/infiniband/"
#define NODE_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

static const struct nla_policy policy[RDMA_NLDEV_ATTR_MAX] = {
	[RDMA_NLDEV_ATTR_DEV_INDEX] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_PORT_INDEX] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_NODE_GUID] = { .type = NLA_U64 },
	[RDMA_NLDEV_ATTR_NDEV_INDEX] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_CHARDEV] = { .type = NLA_U64 },
	[RDMA_NLDEV_ATTR_RES_PID] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_RES_STATE] = { .type = NLA_U8 },
	[RDMA_NLDEV_ATTR_RES_MRLEN] = { .type = NLA_U64 },
	[RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE] = { .type = NLA_U64 },
	[RDMA_NLDEV_SYS_ATTR_NETNS_MODE] = { .type = NLA_U8 },
};

struct attributes_by_type {
	struct nlattr *of[RDMA_NLDEV_ATTR_MAX];
};

struct nl_msg *rdma_request(int command, uint16_t flags)
{
	return netlink_message(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags, NULL, 0);
}

struct nl_msg *rdma_device_request(int command, uint16_t flags, uint32_t index)
{
	struct nl_msg *message = rdma_request(command, flags);

	netlink_put_u32(&message, RDMA_NLDEV_ATTR_DEV_INDEX, index);
	return message;
}

static bool split_message(const struct nlmsghdr *message, struct attributes_by_type *ret)
{
	return RDMA_NL_GET_CLIENT(message->nlmsg_type) == RDMA_NL_NLDEV &&
	       nlmsg_parse((struct nlmsghdr *)message, 0, ret->of, RDMA_NLDEV_ATTR_MAX - 1,
			   policy) >= 0;
}

static bool split_entry(struct nlattr *entry, struct attributes_by_type *ret)
{
	return nla_parse_nested(ret->of, RDMA_NLDEV_ATTR_MAX - 1, entry, policy) >= 0;
}

static bool read_name(const struct nlattr *attribute, char *name, size_t size)
{
	return attribute && netlink_get_text(attribute, name, size) && name[0];
}

int rdma_parse_exclusive(const struct nlmsghdr *message, bool *ret)
{
	struct attributes_by_type found;

	if (!split_message(message, &found) || !found.of[RDMA_NLDEV_SYS_ATTR_NETNS_MODE])
		return -EBADMSG;
	*ret = nla_get_u8(found.of[RDMA_NLDEV_SYS_ATTR_NETNS_MODE]) == 0;
	return 0;
}

int rdma_parse_device(const struct nlmsghdr *message, struct rdma_device *ret, bool *ret_mads)
{
	struct rdma_device device = { 0 };
	struct attributes_by_type found;
	char protocol[16] = "";

	if (!split_message(message, &found) || !found.of[RDMA_NLDEV_ATTR_DEV_INDEX] ||
	    !found.of[RDMA_NLDEV_ATTR_PORT_INDEX] ||
	    !read_name(found.of[RDMA_NLDEV_ATTR_DEV_NAME], device.name, sizeof(device.name)))
		return -EBADMSG;
	/* A workload may have chosen it, and it goes into paths, variables and stored files. */
	for (char *c = device.name; *c; c++)
		if (*c <= ' ' || *c > '~' || *c == '/')
			*c = '?';
	device.index = nla_get_u32(found.of[RDMA_NLDEV_ATTR_DEV_INDEX]);
	device.port_count = nla_get_u32(found.of[RDMA_NLDEV_ATTR_PORT_INDEX]);
	if (found.of[RDMA_NLDEV_ATTR_NODE_GUID])
		device.node_guid = nla_get_u64(found.of[RDMA_NLDEV_ATTR_NODE_GUID]);
	(void)netlink_get_text(found.of[RDMA_NLDEV_ATTR_DEV_PROTOCOL], protocol, sizeof(protocol));

	*ret = device;
	*ret_mads = text_equal(protocol, "ib") || text_equal(protocol, "opa") ||
		    text_equal(protocol, "roce");
	return 0;
}

int rdma_parse_port(const struct nlmsghdr *message, struct rdma_device *device)
{
	struct attributes_by_type found;
	uint32_t ifindex = 0;

	if (!split_message(message, &found) || !found.of[RDMA_NLDEV_ATTR_PORT_INDEX])
		return -EBADMSG;
	if (found.of[RDMA_NLDEV_ATTR_NDEV_INDEX])
		ifindex = nla_get_u32(found.of[RDMA_NLDEV_ATTR_NDEV_INDEX]);
	if (ifindex > INT_MAX)
		return -EBADMSG;
	device->port = nla_get_u32(found.of[RDMA_NLDEV_ATTR_PORT_INDEX]);
	device->ifindex = (int)ifindex;
	return 0;
}

int rdma_parse_node(const struct nlmsghdr *message, struct device_node *ret)
{
	struct attributes_by_type found;
	struct device_node node = { 0 };
	char name[sizeof(node.path)];
	dev_t number;

	if (!split_message(message, &found) || !found.of[RDMA_NLDEV_ATTR_CHARDEV] ||
	    !read_name(found.of[RDMA_NLDEV_ATTR_CHARDEV_NAME], name, sizeof(name)) ||
	    name[strspn(name, NODE_NAME_CHARACTERS)] ||
	    !TEXT_FORMAT(node.path, NODE_DIRECTORY "%s", name))
		return -EBADMSG;
	number = nla_get_u64(found.of[RDMA_NLDEV_ATTR_CHARDEV]);
	node.major = major(number);
	node.minor = minor(number);
	*ret = node;
	return 0;
}

static int add_counter(struct nlattr *entry, struct rdma_counters *counters)
{
	struct rdma_counter counter = { 0 };
	struct attributes_by_type found;

	if (!split_entry(entry, &found) || !found.of[RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE])
		return -EBADMSG;
	/* One name that is too long must not hide the other counters. */
	if (!read_name(found.of[RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME], counter.name,
		       sizeof(counter.name)))
		return 0;
	counter.value = nla_get_u64(found.of[RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE]);
	return ARRAY_APPEND(counters->items, counters->count, counter);
}

int rdma_parse_counters(const struct nlmsghdr *message, struct rdma_counters *counters)
{
	struct attributes_by_type found;
	struct nlattr *entry;
	int left, r = 0;

	if (!split_message(message, &found))
		return -EBADMSG;
	if (!found.of[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS])
		return 0;
	nla_for_each_nested(entry, found.of[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS], left)
		if (r == 0 && nla_type(entry) == RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY)
			r = add_counter(entry, counters);
	return r;
}

/* From the end, since a thread's objects mostly follow each other. */
static struct rdma_user *find_or_add_user(struct rdma_users *users, pid_t pid)
{
	struct rdma_user *user;

	for (size_t i = users->count; i > 0; i--)
		if (users->items[i - 1].pid == pid)
			return &users->items[i - 1];
	user = ARRAY_ADD(users->items, users->count);
	if (user)
		user->pid = pid;
	return user;
}

static void add_queue_pair(struct rdma_user *user, const struct nlattr *state)
{
	user->queue_pairs++;
	if (state && nla_get_u8(state) < RDMA_QP_STATES)
		user->queue_pairs_in[nla_get_u8(state)]++;
}

/* A region that pages a whole address space on demand has the largest length, and no size. */
static void add_region(struct rdma_user *user, const struct nlattr *length)
{
	user->memory_regions++;
	if (length && nla_get_u64(length) != UINT64_MAX)
		user->registered_bytes += nla_get_u64(length);
}

static int add_objects(const struct nlattr *list, int entry_type, struct rdma_users *users)
{
	struct nlattr *entry;
	int left;

	if (!list)
		return 0;
	nla_for_each_nested(entry, list, left) {
		struct attributes_by_type found;
		struct rdma_user *user;
		uint32_t pid = 0;

		if (nla_type(entry) != entry_type)
			continue;
		if (!split_entry(entry, &found))
			return -EBADMSG;
		if (found.of[RDMA_NLDEV_ATTR_RES_PID])
			pid = nla_get_u32(found.of[RDMA_NLDEV_ATTR_RES_PID]);
		if (pid > INT_MAX)
			return -EBADMSG;
		user = find_or_add_user(users, (pid_t)pid);
		if (!user)
			return -ENOMEM;
		if (entry_type == RDMA_NLDEV_ATTR_RES_QP_ENTRY)
			add_queue_pair(user, found.of[RDMA_NLDEV_ATTR_RES_STATE]);
		else
			add_region(user, found.of[RDMA_NLDEV_ATTR_RES_MRLEN]);
	}
	return 0;
}

int rdma_parse_users(const struct nlmsghdr *message, struct rdma_users *users)
{
	struct attributes_by_type found;
	int r;

	if (!split_message(message, &found))
		return -EBADMSG;
	r = add_objects(found.of[RDMA_NLDEV_ATTR_RES_QP], RDMA_NLDEV_ATTR_RES_QP_ENTRY, users);
	if (r < 0)
		return r;
	return add_objects(found.of[RDMA_NLDEV_ATTR_RES_MR], RDMA_NLDEV_ATTR_RES_MR_ENTRY, users);
}
