/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/rdma/verbs.h"

#include <endian.h>
#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <pthread.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/text.h"
#include "kernel/ip/ip_address.h"
#include "kernel/link/link.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"
#include "kernel/rdma/rdma.h"
#include "kernel/rdma/verbs_gid.h"

struct probe {
	const struct rdma_device *device;
	const struct gid_owner *owner;
	struct verbs_port port;
	struct error *error;
};

/* libibverbs keeps one list of devices for the process, and each listing fits it to the caller's
 * namespace. Nothing says that a provider may be opened and dropped by two threads at once. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static void list_free(struct ibv_device ***list)
{
	if (*list)
		ibv_free_device_list(*list);
}

static void context_close(struct ibv_context **context)
{
	if (*context)
		ibv_close_device(*context);
}

static const char *state_name(enum ibv_port_state state)
{
	switch (state) {
	case IBV_PORT_ACTIVE:
	case IBV_PORT_ACTIVE_DEFER:
		return VERBS_ACTIVE;
	case IBV_PORT_INIT:
		return "init";
	case IBV_PORT_ARMED:
		return "armed";
	default:
		return "down";
	}
}

static int read_gids(struct ibv_context *context, int table_size, struct probe *probe)
{
	int best = -1;

	for (int i = 0; i < table_size; i++) {
		struct ip gid = { .family = AF_INET6 };
		struct ibv_gid_entry entry;
		const int r = ibv_query_gid_ex(context, probe->device->port, i, &entry, 0);
		int rank;

		/* ENODATA is an empty slot. ENODEV is one whose link is going. */
		if (r == ENODATA || r == ENODEV)
			continue;
		if (r != 0)
			return error_errno(probe->error, -abs(r), "cannot read GID %d", i);
		probe->port.roce = probe->port.roce || entry.gid_type != IBV_GID_TYPE_IB;
		memcpy(gid.bytes, entry.gid.raw, sizeof(gid.bytes));
		if (!gid_belongs(&gid, (int)entry.ndev_ifindex, probe->owner))
			continue;
		rank = gid_rank(&gid, entry.gid_type == IBV_GID_TYPE_ROCE_V2);
		if (rank > best) {
			best = rank;
			probe->port.has_gid_index = true;
			probe->port.gid_index = i;
		}
		if (!strv_contains(&probe->port.gids, ip_text(&gid).text) &&
		    strv_add(&probe->port.gids, ip_text(&gid).text) < 0)
			return error_no_memory(probe->error);
	}
	return 0;
}

static int query(struct ibv_device *found, struct probe *probe)
{
	CLEANUP(context_close) struct ibv_context *context = ibv_open_device(found);
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	int r;

	if (!context)
		return error_errno(probe->error, errno ? -errno : -EIO,
				   "libibverbs cannot open it");
	r = ibv_query_device(context, &device);
	if (r == 0)
		r = ibv_query_port(context, probe->device->port, &port);
	if (r != 0)
		return error_errno(probe->error, -abs(r), "cannot query port %u",
				   probe->device->port);
	probe->port.guid = be64toh(device.node_guid);
	probe->port.max_queue_pairs = device.max_qp > 0 ? device.max_qp : 0;
	probe->port.max_memory_regions = device.max_mr > 0 ? device.max_mr : 0;
	if (port.active_mtu >= IBV_MTU_256 && port.active_mtu <= IBV_MTU_4096)
		probe->port.mtu = 256U << (port.active_mtu - IBV_MTU_256);
	TEXT_COPY(probe->port.state, state_name(port.state));
	return read_gids(context, port.gid_tbl_len, probe);
}

/* By the kernel's index, since the library remembers a device under the first name that it saw.
 * The library lists through netlink, so the host's sysfs does not hide a device that has moved. */
static int probe_here(void *userdata)
{
	CLEANUP(list_free) struct ibv_device **list = ibv_get_device_list(NULL);
	struct probe *probe = userdata;
	const char *node = probe->device->nodes[RDMA_NODE_UVERBS].path;

	for (size_t i = 0; list && list[i]; i++)
		if (ibv_get_device_index(list[i]) == (int)probe->device->index)
			return query(list[i], probe);
	if (node[0] && access(node, F_OK) < 0)
		return error_errno(probe->error, -errno, "the daemon cannot see %s", node);
	return error_set(
		probe->error, -ENODEV,
		"libibverbs does not list it; install its provider (ibverbs-providers on Debian and Ubuntu, libibverbs on RHEL) and restart vfplugd");
}

static int read_owner(int netns_fd, int ifindex, struct gid_owner *owner, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	CLEANUP(link_clear) struct link link = { 0 };
	int r = netlink_open(netns_fd, NETLINK_ROUTE, &netlink);

	if (r < 0)
		return error_errno(error, r, "cannot open netlink");
	r = link_get(netlink, ifindex, &link, error);
	if (r < 0)
		return r;
	owner->ifindex = ifindex;
	owner->mac = link.mac;
	return ip_addresses_read(netlink, ifindex, &owner->addresses, error);
}

int verbs_probe(int netns_fd, const struct rdma_device *device, int ifindex, struct verbs_port *ret,
		struct error *error)
{
	struct gid_owner owner = { 0 };
	struct probe probe = { .device = device, .owner = &owner, .error = error };
	int r = ifindex > 0 ? read_owner(netns_fd, ifindex, &owner, error) : 0;

	if (r >= 0) {
		error_write(error, 0, "cannot enter the namespace");
		pthread_mutex_lock(&library_lock);
		r = netns_run(netns_fd, probe_here, &probe);
		pthread_mutex_unlock(&library_lock);
	}
	ip_addresses_clear(&owner.addresses);
	if (r < 0) {
		verbs_port_clear(&probe.port);
		return error_prefix(error, r, "RDMA device %s", device->name);
	}
	*ret = probe.port;
	return 0;
}

void verbs_port_clear(struct verbs_port *port)
{
	strv_clear(&port->gids);
	*port = (struct verbs_port){ 0 };
}
