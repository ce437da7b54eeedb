/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* What a workload can get: the constant, the stored name, the pool's deviceType, the link type that
 * the device must have or 0, and the flags. The operations are NAME_ops, in attach/kinds/NAME.c.
 * A device gets the first row that names its link type, or else the first that names none.
 * A pool's shareLink can turn a macvlan into an ipvlan, whose operations are in the same file. */
#define KINDS(ROW)                                                       \
	ROW(LEASE_LINK, link, DEVICE_TYPE_NETDEVICE, 0, KIND_HAS_LINK)   \
	ROW(LEASE_VFIO, vfio, DEVICE_TYPE_VFIO, 0, KIND_USER_DRIVER)     \
	ROW(LEASE_MACVLAN, macvlan, DEVICE_TYPE_NETDEVICE, ARPHRD_ETHER, \
	    KIND_SHARED | KIND_HAS_LINK)                                 \
	ROW(LEASE_RDMA, rdma, DEVICE_TYPE_NETDEVICE, LINK_TYPE_NONE, 0)  \
	ROW(LEASE_IPVLAN, ipvlan, DEVICE_TYPE_NETDEVICE, ARPHRD_ETHER,   \
	    KIND_SHARED | KIND_HAS_LINK | KIND_LOWER_MAC)                \
	ROW(LEASE_HCA, hca, DEVICE_TYPE_NETDEVICE, 0, KIND_SHARED)
