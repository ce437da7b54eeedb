/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/labels.h"
#include "base/net.h"
#include "model/link_options.h"

struct json;
struct tuning;

/* What one interface of a workload is to be: written by a policy, kept in a lease. */

enum vf_setting {
	VF_VLAN,
	VF_VLAN_QOS,
	VF_VLAN_PROTO, /* 0x8100 or 0x88a8, in host order */
	VF_MIN_TX_RATE, /* Mbit/s */
	VF_MAX_TX_RATE,
	VF_SPOOF_CHECK,
	VF_TRUST,
	VF_LINK_STATE, /* the kernel's: 0 auto, 1 enable, 2 disable */
	VF_SETTING_COUNT,
};

/* Where they are compared with the PF's, the admin MAC counts as one more setting. */
#define DRIFT_MAC VF_SETTING_COUNT
#define DRIFT_SETTING_COUNT (VF_SETTING_COUNT + 1)

/* The PF's side of a VF. A setting that is not present is not touched, or not reported. */
struct vf_settings {
	bool present[VF_SETTING_COUNT];
	uint32_t value[VF_SETTING_COUNT];
};

struct address {
	struct prefix prefix;
	struct ip gateway; /* from IPAM; may be none */
};

/* A number that is 0 is not written. */
struct route {
	struct prefix to;
	struct ip via; /* none: the gateway of an address of its family, else on-link */
	uint32_t metric;
	uint32_t table; /* never the main table's number */
	uint32_t scope; /* RT_SCOPE_* */
	uint32_t mtu;
	uint32_t advmss;
	bool preferred; /* a default route that goes before the primary interface's */
};

/* The arrays grow through ARRAY_ADD. */
struct addressing {
	struct address *addresses;
	size_t address_count;
	struct route *routes;
	size_t route_count;
};

#define ADDRESS_SPACE_SIZE 64

/* Whether to ask the neighbours for an address before using it. Leases store the number. */
enum address_probe {
	PROBE_WHEN_IN_DOUBT,
	PROBE_ALWAYS,
	PROBE_NEVER,
};

struct settings {
	char name[LINK_NAME_SIZE]; /* empty: the lowest free netN */
	struct hwaddr mac;
	uint64_t guid; /* node and port GUID of an InfiniBand VF; 0: not written */
	uint32_t mtu; /* 0: not written */
	bool has_traffic_class;
	uint32_t traffic_class; /* of RDMA packets, where a program chooses none */
	struct tuning *tuning; /* NULL: none */
	struct vf_settings vf;
	struct addressing addressing;
	/* Keys are "FAMILY/conf/KEY" or "FAMILY/neigh/KEY", as in "ipv4/conf/arp_ignore". */
	struct labels sysctls;
	bool source_routing;
	bool inherit_addresses; /* an attach adds those that the link has on the host, with routes
				 */
	struct prefix *kept_ranges; /* what a preferred route leaves to the primary interface */
	size_t kept_range_count;
	char *ipam; /* a JSON object with a "type", or NULL */
	char *network; /* what IPAM keys its leases by */
	/* Empty unless the policy has the built-in IPAM. They stay if a pod's own addresses replace
	 * it. */
	char address_space[ADDRESS_SPACE_SIZE];
	uint32_t address_probe;
	struct bond
		bond; /* with one, `name` is the bond's until the plan is named, then the leg's */
	struct link_options options;
};

/* The config key, such as "maxTxRate". */
const char *vf_setting_name(enum vf_setting setting);
const char *drift_setting_name(unsigned setting);
void vf_settings_to_json(const struct vf_settings *vf, struct json *object);
int vf_settings_from_json(const struct json *object, struct vf_settings *ret);

int addressing_add_all(struct addressing *addressing, const struct addressing *source);
/* An address that both have, or NULL. */
const struct ip *addressing_shared(const struct addressing *a, const struct addressing *b);
void addressing_to_json(const struct addressing *addressing, struct json *object);
/* Appends; clear it after a failure too. */
int addressing_from_json(const struct json *object, struct addressing *addressing);
void addressing_clear(struct addressing *addressing);

/* 0 if it is not present. */
static inline uint32_t settings_vf(const struct settings *settings, enum vf_setting setting)
{
	return settings->vf.present[setting] ? settings->vf.value[setting] : 0;
}

/* 0: untagged. */
static inline uint32_t settings_vlan(const struct settings *settings)
{
	return settings_vf(settings, VF_VLAN);
}

/* The name that the workload knows it by, which is the bond's for a leg. */
static inline const char *settings_interface(const struct settings *settings)
{
	return settings->bond.name[0] ? settings->bond.name : settings->name;
}

/* The link that has its addresses and routes, given the device's own. */
static inline int settings_ifindex(const struct settings *settings, int own)
{
	return settings->bond.leg == BOND_FIRST_LEG ? (int)settings->bond.ifindex : own;
}

/* Takes out what the first leg does for the whole bond. */
void settings_make_second_leg(struct settings *settings);
int settings_keep_range(struct settings *settings, const struct prefix *range);
int settings_copy(const struct settings *source, struct settings *ret);
void settings_to_json(const struct settings *settings, struct json *object);
int settings_from_json(const struct json *object, struct settings *ret);
void settings_clear(struct settings *settings);
