/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"

#define PCI_ADDRESS_SIZE 20
/* Has room for a share's number after a PCI address. */
#define DEVICE_ID_SIZE 24
#define DRIVER_NAME_SIZE 32
/* The link type of a function whose driver never makes a link. It is ARPHRD_VOID. */
#define LINK_TYPE_NONE 0xffff

/* What a network device is, as far as selectors and placement care. Unknown text is empty. */
struct hardware {
	char id[DEVICE_ID_SIZE]; /* the PCI address or, without one, the name on the host */
	char pci[PCI_ADDRESS_SIZE]; /* "0000:41:10.0" */
	uint16_t vendor;
	uint16_t device;
	char driver[DRIVER_NAME_SIZE]; /* without a PCI address, the link's kind, such as "veth" */
	char name[LINK_NAME_SIZE]; /* on the host */
	struct hwaddr mac; /* its link's permanent one or, without that, the one on the host */
	uint16_t link_type; /* ARPHRD_ETHER or ARPHRD_INFINIBAND; for a VF, that of its PF */
	int32_t numa_node; /* -1: unknown */

	bool is_vf;
	uint32_t vf_index;
	char pf_pci[PCI_ADDRESS_SIZE];
	char pf_name[LINK_NAME_SIZE];
	uint16_t pf_device; /* 0 in a lease of an older release */
	uint16_t vf_device; /* of a PF: what its VFs have as their `device` */
};

/* The name of a link without a PCI address whose own name was taken while it was away. */
#define STRAY_NAME_PREFIX "vfplug"
#define STRAY_NAME_DIGITS 8

/* What a function was before the daemon bound it to VFIO. Selectors go by it, and one that has it
 * is given back when it leaves its pool. */
struct original_driver {
	bool known;
	char driver[DRIVER_NAME_SIZE];
	char name[LINK_NAME_SIZE];
	struct hwaddr mac;
	uint16_t link_type; /* 0 in a record of an older release */
};

/* The last change that the daemon began to a PF's MTU. */
struct mtu_change {
	uint32_t original; /* before the first; 0: there is none to put back */
	uint32_t from;
	uint32_t to;
};

/* Returned by value. */
struct device_id {
	char text[DEVICE_ID_SIZE];
};

/* A share of an HCA has the id "HCA:NUMBER". For any other id, the result is empty. */
struct device_id hardware_hca_of(const char *id);

/* A character device that a container needs. An empty path means none. */
struct device_node {
	char path[32];
	uint32_t major;
	uint32_t minor;
};

/* 0: no limit. The first two are for each container's rdma.max, the last for each process. */
struct rdma_limits {
	uint32_t hca_handles;
	uint32_t hca_objects;
	uint64_t memlock_bytes;
};

/* A set of NUMA nodes has one bit for each. Zero means unknown. */
#define NUMA_NODES_MAX 64
