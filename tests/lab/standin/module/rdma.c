/* SPDX-License-Identifier: GPL-2.0-only */
/* An RDMA device whose parent is the PCI function. It can be opened and queried, and has no queue
 * pairs. It gives Soft-RoCE's driver id, whose provider in libibverbs asks for nothing more. */
#include <rdma/ib_verbs.h>

#include "standin.h"

#define RXE_ABI_VERSION 2
#define ROCE_GIDS 32

struct hca {
	struct ib_device device;
	struct function *function;
};

struct hca_context {
	struct ib_ucontext context;
};

struct hca_domain {
	struct ib_pd domain;
};

struct function *rdma_function(struct ib_device *device)
{
	return container_of(device, struct hca, device)->function;
}

static bool is_roce(void)
{
	return family->link == LINK_ETHERNET;
}

static int query_hca(struct ib_device *device, struct ib_device_attr *attributes,
		     struct ib_udata *data)
{
	*attributes = (struct ib_device_attr){
		.sys_image_guid = cpu_to_be64(rdma_function(device)->card->functions[0].node_guid),
		.max_pd = 1024,
		.max_pkeys = 1,
	};
	return 0;
}

static bool is_active(struct ib_device *device, u32 port)
{
	struct net_device *link;
	bool active;

	if (!is_roce())
		return port_is_up(rdma_function(device));
	link = ib_device_get_netdev(device, port);
	active = link && netif_running(link) && netif_carrier_ok(link);
	dev_put(link);
	return active;
}

static int query_hca_port(struct ib_device *device, u32 port, struct ib_port_attr *attributes)
{
	const bool active = is_active(device, port);

	attributes->state = active ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	attributes->phys_state = active ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_DISABLED;
	attributes->max_mtu = IB_MTU_4096;
	attributes->active_mtu = is_roce() ? IB_MTU_1024 : IB_MTU_4096;
	attributes->active_speed = IB_SPEED_EDR;
	attributes->active_width = IB_WIDTH_1X;
	attributes->gid_tbl_len = is_roce() ? ROCE_GIDS : 1;
	attributes->pkey_tbl_len = 1;
	attributes->ip_gids = is_roce();
	return 0;
}

static int describe_hca_port(struct ib_device *device, u32 port, struct ib_port_immutable *facts)
{
	facts->gid_tbl_len = is_roce() ? ROCE_GIDS : 1;
	facts->pkey_tbl_len = 1;
	if (is_roce())
		facts->core_cap_flags = RDMA_CORE_CAP_PROT_ROCE | RDMA_CORE_CAP_PROT_ROCE_UDP_ENCAP;
	else if (family->link == LINK_IPOIB)
		facts->core_cap_flags = RDMA_CORE_CAP_PROT_IB;
	return 0;
}

static enum rdma_link_layer report_link_layer(struct ib_device *device, u32 port)
{
	if (family->link == LINK_NONE)
		return IB_LINK_LAYER_UNSPECIFIED;
	return is_roce() ? IB_LINK_LAYER_ETHERNET : IB_LINK_LAYER_INFINIBAND;
}

/* The kernel itself fills a RoCE port's table, from the link's addresses. */
static int query_hca_gid(struct ib_device *device, u32 port, int index, union ib_gid *gid)
{
	gid->global.subnet_prefix = cpu_to_be64(0xfe80ULL << 48);
	gid->global.interface_id = cpu_to_be64(rdma_function(device)->port_guid);
	return 0;
}

static int query_hca_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	*pkey = rdma_function(device)->card->pkey;
	return 0;
}

static void report_firmware(struct ib_device *device, char *text)
{
	strscpy(text, "stand-in", IB_FW_VERSION_NAME_MAX);
}

static int open_context(struct ib_ucontext *context, struct ib_udata *data)
{
	return 0;
}

static void drop_context(struct ib_ucontext *context)
{
}

static int accept_domain(struct ib_pd *domain, struct ib_udata *data)
{
	return 0;
}

static const struct ib_device_ops hca_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_RXE,
	.uverbs_abi_ver = RXE_ABI_VERSION,
	.query_device = query_hca,
	.query_port = query_hca_port,
	.get_port_immutable = describe_hca_port,
	.get_link_layer = report_link_layer,
	.query_gid = query_hca_gid,
	.query_pkey = query_hca_pkey,
	.get_dev_fw_str = report_firmware,
	.alloc_ucontext = open_context,
	.dealloc_ucontext = drop_context,
	.alloc_pd = accept_domain,
	.dealloc_pd = accept_domain,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, hca_context, context),
	INIT_RDMA_OBJ_SIZE(ib_pd, hca_domain, domain),
};

/* The kernel gives it the lowest number that is free. */
int rdma_add(struct function *f, const char *name)
{
	struct hca *hca = ib_alloc_device(hca, device);
	struct ib_device *device;
	int r = 0;

	if (!hca)
		return -ENOMEM;
	hca->function = f;
	device = &hca->device;
	device->dev.parent = &f->pci->dev;
	device->node_type = family->link == LINK_NONE ? RDMA_NODE_UNSPECIFIED : RDMA_NODE_IB_CA;
	device->node_guid = cpu_to_be64(f->node_guid);
	device->phys_port_cnt = 1;
	device->num_comp_vectors = 1;
	ib_set_device_ops(device, &hca_ops);
	/* Without this, as on EFA, the device can neither change namespace nor go while it is open.
	 */
	if (family->link != LINK_NONE)
		device->ops.disassociate_ucontext = drop_context;
	rdma_counters_offer(device);
	if (is_roce())
		r = ib_device_set_netdev(device, f->link, 1);
	if (r == 0)
		r = ib_register_device(device, name, NULL);
	if (r < 0) {
		ib_dealloc_device(device);
		return r;
	}
	f->hca = hca;
	return 0;
}

void rdma_remove(struct function *f)
{
	if (!f->hca)
		return;
	ib_unregister_device(&f->hca->device);
	ib_dealloc_device(&f->hca->device);
	f->hca = NULL;
}
