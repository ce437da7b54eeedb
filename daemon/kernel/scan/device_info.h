/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "kernel/ip/link_usage.h"
#include "kernel/link/link.h"
#include "kernel/pci/vfio.h"
#include "kernel/rdma/rdma.h"
#include "model/hardware.h"

/* An altname that starts so marks a link as leased. */
#define MARKER_PREFIX "vfplug-lease-"
#define MARKER_SIZE 32

/* A network device as the kernel has it now: a PCI network function or VF, wherever its link is,
 * or a link on the host that has no PCI address. Loopback and representors are not devices. */
struct device_info {
	struct hardware hardware;
	int ifindex; /* 0: it has no link on the host, and hardware.name is empty */
	char parent[LINK_PARENT_SIZE]; /* as in struct link */
	char marker[MARKER_SIZE]; /* of a link without a PCI address, or empty */
	bool settled; /* udev has finished with the link, or there is no udev to wait for */
	/* Why it must not be given away, as in "it carries a default route". Empty: it may be. */
	char host_use[HOST_USE_SIZE];
	/* A VF whose PF is down or has no carrier, or another link that is up and has none. */
	bool no_carrier;
	/* Someone may be using it: its link is elsewhere, enslaved, under another or has an
	 * address, or a driver without a link, such as vfio-pci, holds it. */
	bool in_use;
	bool addressed; /* its link has an address that is not link-local */
	bool has_far_upper; /* a link in another namespace is above it */
	int pf_ifindex; /* of a VF; 0: the PF has no link on the host */
	char pf_driver[DRIVER_NAME_SIZE];
	uint32_t total_vfs; /* of a PF */
	uint32_t num_vfs;
	bool autoprobe_off; /* of a PF, or of a VF's PF */
	bool switchdev;
	bool up;
	bool enslaved;
	int master; /* its ifindex */
	bool default_route;
	uint32_t mtu;
	uint32_t max_mtu; /* of its link; 0: no known limit */
	/* Of its link or, for a VF, of its PF's. Only PFs with VFs are asked. 0: unknown. */
	uint32_t speed_mbps;
	struct vfio_group group; /* of a VF, or of a function that VFIO has */
	/* Filled in by scan_add_rdma() alone. */
	struct rdma_device rdma;
	bool has_several_rdma; /* a bond whose ports have one each, and which therefore has none */
};

#define NO_ADDRESS_TO_INHERIT "it has no address on the host for inheritAddresses to hand over"

/* The `host_use` of a device that nothing else holds back. */
#define HOST_USE_SPARE_DEFAULT_ROUTE \
	"it carries a default route; the host can spare that one, so its pool may have allowDefaultRoute: true"

/* Why it must not be given away, or NULL. */
static inline const char *host_use_of(const struct device_info *info, bool allow_default_route)
{
	if (allow_default_route && strcmp(info->host_use, HOST_USE_SPARE_DEFAULT_ROUTE) == 0)
		return NULL;
	return info->host_use[0] ? info->host_use : NULL;
}

struct scan {
	struct device_info *items; /* by id */
	size_t count;
	/* Those with an `other` are in no `host_use`, since they depend on the pools. */
	struct link_hold *holds;
	size_t hold_count;
};
