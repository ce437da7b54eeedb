/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/kinds.h"

enum device_type {
	DEVICE_TYPE_NETDEVICE,
	DEVICE_TYPE_VFIO,
};

enum kind_flag {
	KIND_HAS_LINK = 1 << 0, /* the workload gets a link */
	KIND_SHARED = 1 << 1, /* the device stays on the host, and the lease is one share of it */
	KIND_USER_DRIVER = 1 << 2, /* the workload drives it, through a VFIO group */
	KIND_LOWER_MAC = 1 << 3, /* its link has the MAC of the link below */
};

#define KIND_CONSTANT(constant, ...) constant,
enum lease_kind {
	KINDS(KIND_CONSTANT) LEASE_KIND_COUNT
};

struct kind {
	const char *name;
	enum device_type device_type;
	uint16_t link_type;
	unsigned flags;
};

extern const struct kind lease_kinds[];

/* Whether pools of that sort give out the kind. */
bool kind_is_for(enum lease_kind kind, enum device_type device_type, bool shared);
/* The config allows only pools that have a kind for every link type. */
enum lease_kind kind_select(enum device_type device_type, bool shared, uint16_t link_type);
/* The kind that differs only in having the flag, or else the same. */
enum lease_kind kind_variant(enum lease_kind kind, enum kind_flag flag);
/* LEASE_KIND_COUNT: there is none. */
enum lease_kind kind_by_name(const char *name);
