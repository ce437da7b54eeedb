/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <ctype.h>
#include <linux/if_ether.h>
#include <linux/if_link.h>
#include <sys/socket.h>

#include "base/text.h"
#include "vfplug.h"

#define DEFAULT_ANNOTATION "vfplug.io/request"
#define NETWORK_NAME_MAX 253U
#define VLAN_MAX 4094U
#define VLAN_QOS_MAX 7U
#define IPV6_MTU_MIN 1280U

int config_read_link_name(const struct value *value, void *target)
{
	const char *name = value_text(value);

	if (!link_name_is_valid(name) || scalar_has_control_character(name))
		return value_expected(
			value,
			"an interface name of up to 15 bytes, without spaces, '/', ':' or '%%'");
	if (text_equal(name, "lo") || text_equal(name, "all") || text_equal(name, "default"))
		return value_expected(value,
				      "a name that the kernel has not reserved, such as net1");
	text_format(target, LINK_NAME_SIZE, "%s", name);
	return 0;
}

static int read_mac(const struct value *value, void *target)
{
	struct hwaddr *mac = target;

	if (hwaddr_parse(value_text(value), mac) < 0 || mac->length != ETH_ALEN)
		return value_expected(value, "a MAC address, such as 02:00:00:00:00:01");
	if (!hwaddr_is_unicast_mac(mac))
		return value_refuse(
			value,
			"the mac %s is %s; expected a unicast address, such as 02:00:00:00:00:01",
			hwaddr_text(mac).text, hwaddr_is_zero(mac) ? "zero" : "multicast");
	return 0;
}

/* As ip-link, sysfs and ibstat print one: in pairs of digits, in fours, or as one number. */
static bool parse_guid(const char *text, uint64_t *ret)
{
	char digits[2 * sizeof(*ret) + 1] = "";
	size_t group;

	if (strncasecmp(text, "0x", 2) == 0)
		text += 2;
	group = strcspn(text, ":-");
	if (group != 2 && group != 4 && group != sizeof(digits) - 1)
		return false;
	for (size_t i = 0; i < sizeof(digits) - 1; i++) {
		if (i > 0 && i % group == 0 && (*text == ':' || *text == '-'))
			text++;
		if (!isxdigit((unsigned char)*text))
			return false;
		digits[i] = *text++;
	}
	return !*text && text_to_u64(digits, 16, UINT64_MAX, ret) == 0;
}

static int read_guid(const struct value *value, void *target)
{
	uint64_t *guid = target;

	if (!parse_guid(value_text(value), guid))
		return value_expected(value, "eight bytes in hex, such as 02:00:00:00:00:00:00:01");
	if (*guid == 0 || *guid == UINT64_MAX)
		return value_expected(
			value, "a GUID that is neither all zeros nor all ones, which mean none");
	return 0;
}

/* The number is the offset of the flag. */
static const struct choice requestable[] = {
	{ "mac", offsetof(struct pod_request, allow_mac), CHOICE_LISTED },
	{ "addresses", offsetof(struct pod_request, allow_addresses), CHOICE_LISTED },
	{ "minTxRate", offsetof(struct pod_request, allow_min_tx_rate), CHOICE_LISTED },
	{ "maxTxRate", offsetof(struct pod_request, allow_max_tx_rate), CHOICE_LISTED },
	{ "guid", offsetof(struct pod_request, allow_guid), CHOICE_LISTED },
	{ "defaultRoute", offsetof(struct pod_request, allow_default_route), CHOICE_LISTED },
	{ 0 },
};

static int add_allowed(const struct value *value, void *target)
{
	uint32_t offset = 0;
	const int r = scalar_read_choice(value, &offset);

	if (r == 0)
		*(bool *)((char *)target + offset) = true;
	return r;
}

static const struct field request_fields[] = {
	{ "annotation", scalar_read_line, .offset = offsetof(struct pod_request, annotation) },
	{ "allow", add_allowed, .each = true, .choices = requestable },
	{ "maxCount", scalar_read_number, offsetof(struct pod_request, max_count), .min = 1,
	  .max = VFPLUG_INTERFACES_MAX },
	{ 0 },
};

static int read_request(const struct value *value, void *target)
{
	struct pod_request *request = target;
	const int r = scalar_store(value, DEFAULT_ANNOTATION, &request->annotation);

	return r < 0 ? r : schema_read(value, request_fields, request);
}

/* config_add_rails() has read it. */
static int skip_rails(const struct value *value, void *target)
{
	(void)value;
	(void)target;
	return 0;
}

static const struct choice placements[] = {
	{ "spread", PLACEMENT_SPREAD, CHOICE_LISTED },
	{ "pack", PLACEMENT_PACK, CHOICE_LISTED },
	{ "onePerPf", PLACEMENT_ONE_PER_PF, CHOICE_LISTED },
	{ 0 },
};

static const struct choice numa_policies[] = {
	{ "prefer", NUMA_PREFER, CHOICE_LISTED },
	{ "require", NUMA_REQUIRE, CHOICE_LISTED },
	{ "ignore", NUMA_IGNORE, CHOICE_LISTED },
	{ 0 },
};

static const struct choice vlan_protocols[] = {
	{ "802.1q", ETH_P_8021Q, CHOICE_LISTED },
	{ "802.1ad", ETH_P_8021AD, CHOICE_LISTED },
	{ "0x8100", ETH_P_8021Q, CHOICE_ALIAS },
	{ "0x88a8", ETH_P_8021AD, CHOICE_ALIAS },
	{ 0 },
};

static const struct choice link_states[] = {
	{ "auto", IFLA_VF_LINK_STATE_AUTO, CHOICE_LISTED },
	{ "enable", IFLA_VF_LINK_STATE_ENABLE, CHOICE_LISTED },
	{ "disable", IFLA_VF_LINK_STATE_DISABLE, CHOICE_LISTED },
	{ 0 },
};

#define AT(member) .offset = offsetof(struct interface, member)
#define VF(setting) AT(settings.vf.value[setting])

static const struct field fields[] = {
	{ "pool", scalar_read_name, AT(pool), .max = POOL_NAME_MAX,
	  .required = "the name of a pool" },
	{ "count", scalar_read_number, AT(count), .min = 1, .max = VFPLUG_INTERFACES_MAX },
	{ "name", config_read_link_name, AT(settings.name) },
	{ "placement", scalar_read_choice, AT(placement), .choices = placements },
	{ "numa", scalar_read_choice, AT(numa), .choices = numa_policies },
	{ "mac", read_mac, AT(settings.mac) },
	{ "guid", read_guid, AT(settings.guid) },
	{ "mtu", scalar_read_number, AT(settings.mtu), .min = ETH_MIN_MTU, .max = ETH_MAX_MTU },
	{ "trafficClass", scalar_read_number, AT(settings.traffic_class), .max = UINT8_MAX },
	{ "vlan", scalar_read_number, VF(VF_VLAN), .max = VLAN_MAX },
	{ "vlanQoS", scalar_read_number, VF(VF_VLAN_QOS), .max = VLAN_QOS_MAX },
	{ "vlanProto", scalar_read_choice, VF(VF_VLAN_PROTO), .choices = vlan_protocols },
	{ "spoofChk", scalar_read_choice, VF(VF_SPOOF_CHECK), .choices = scalar_booleans },
	{ "trust", scalar_read_choice, VF(VF_TRUST), .choices = scalar_booleans },
	{ "linkState", scalar_read_choice, VF(VF_LINK_STATE), .choices = link_states },
	{ "minTxRate", scalar_read_rate, VF(VF_MIN_TX_RATE) },
	{ "maxTxRate", scalar_read_rate, VF(VF_MAX_TX_RATE) },
	{ "addresses", config_add_address, AT(settings.addressing), .each = true },
	{ "inheritAddresses", scalar_read_bool, AT(settings.inherit_addresses) },
	{ "routes", config_add_route, AT(settings.addressing), .each = true },
	{ "keepOnPrimary", config_add_kept_range, AT(settings), .each = true },
	{ "ipam", config_read_ipam, AT(settings) },
	{ "network", scalar_read_name, AT(settings.network), .max = NETWORK_NAME_MAX },
	{ "sysctls", config_read_sysctls, AT(settings) },
	{ "sourceRouting", scalar_read_bool, AT(settings.source_routing) },
	{ "bond", config_read_bond, AT(settings.bond) },
	{ "vrf", config_read_vrf, AT(settings.options.vrf) },
	{ "neighbours", config_add_neighbour, AT(settings.options), .each = true },
	{ "promiscuous", scalar_read_bool, AT(settings.options.promiscuous) },
	{ "allMulticast", scalar_read_bool, AT(settings.options.all_multicast) },
	{ "ethtool", schema_read_section, AT(settings.tuning), .fields = config_ethtool_fields },
	{ "txQueueLength", config_read_link_size, AT(settings.tuning), .max = INT32_MAX },
	{ "gsoMaxSize", config_read_link_size, AT(settings.tuning), .min = 1, .max = INT32_MAX },
	{ "gsoIpv4MaxSize", config_read_link_size, AT(settings.tuning), .min = 1,
	  .max = INT32_MAX },
	{ "gsoMaxSegs", config_read_link_size, AT(settings.tuning), .min = 1, .max = UINT16_MAX },
	{ "groMaxSize", config_read_link_size, AT(settings.tuning), .max = INT32_MAX },
	{ "groIpv4MaxSize", config_read_link_size, AT(settings.tuning), .max = INT32_MAX },
	{ "irqAffinity", config_read_irq_affinity, AT(settings.tuning) },
	{ "podRequest", read_request, AT(request) },
	{ "rails", .read = skip_rails },
	{ 0 },
};

static int check_count(const struct value *value, const struct interface *interface)
{
	const struct settings *settings = &interface->settings;
	const char *single = settings->name[0]			  ? "name"
			     : settings->mac.length		  ? "mac"
			     : settings->guid			  ? "guid"
			     : settings->addressing.address_count ? "addresses"
								  : NULL;

	if (single && interface->count > 1)
		return value_refuse_key(
			value, single,
			"%s needs count: 1, and count is %u; list the interfaces one by one",
			single, interface->count);
	if (single && interface->request.max_count > 1)
		return value_refuse_key(value, single,
					"%s needs count: 1, and maxCount is %u; remove one of them",
					single, interface->request.max_count);
	if (interface->request.max_count < interface->count)
		return value_refuse_key(value, "podRequest",
					"maxCount is %u, below count; expected at least %u",
					interface->request.max_count, interface->count);
	return 0;
}

static int check_vf(const struct value *value, const struct vf_settings *vf)
{
	const uint32_t min = vf->value[VF_MIN_TX_RATE], max = vf->value[VF_MAX_TX_RATE];
	const bool untagged = vf->value[VF_VLAN] == 0;
	const char *needs_vlan = NULL;

	/* Beside "vlan: 0", only the values that an untagged VF has anyway make sense. */
	if (vf->present[VF_VLAN_QOS] && (!vf->present[VF_VLAN] || vf->value[VF_VLAN_QOS] != 0))
		needs_vlan = "vlanQoS";
	else if (vf->present[VF_VLAN_PROTO] &&
		 (!vf->present[VF_VLAN] || vf->value[VF_VLAN_PROTO] != ETH_P_8021Q))
		needs_vlan = "vlanProto";
	if (untagged && needs_vlan)
		return value_refuse_key(value, needs_vlan, "%s needs a vlan; add one from 1 to %u",
					needs_vlan, VLAN_MAX);
	if (max != 0 && min > max)
		return value_refuse_key(
			value, "minTxRate",
			"minTxRate is %u Mbit/s, above maxTxRate; expected at most %u Mbit/s", min,
			max);
	return 0;
}

static int check_addressing(const struct value *value, const struct interface *interface)
{
	const struct settings *settings = &interface->settings;
	const struct addressing *addressing = &settings->addressing;

	if (addressing->address_count && settings->ipam)
		return value_refuse_key(value, "ipam",
					"the interface has both addresses and ipam; keep one");
	if (settings->inherit_addresses &&
	    (addressing->address_count || settings->ipam || interface->request.allow_addresses))
		return value_refuse_key(value, "inheritAddresses",
					"the interface has both inheritAddresses and %s; keep one",
					settings->ipam ? "ipam"
					: addressing->address_count
						? "addresses"
						: "a podRequest that allows addresses");
	if (settings->source_routing && !addressing->address_count && !settings->ipam &&
	    !settings->inherit_addresses && !interface->request.allow_addresses)
		return value_refuse_key(
			value, "sourceRouting",
			"sourceRouting has no address to route by; add addresses or ipam");
	for (size_t i = 0; i < addressing->address_count; i++)
		if (addressing->addresses[i].prefix.ip.family == AF_INET6 && settings->mtu &&
		    settings->mtu < IPV6_MTU_MIN)
			return value_refuse_key(
				value, "mtu",
				"an mtu of %u is too small for an IPv6 address; expected at least %u",
				settings->mtu, IPV6_MTU_MIN);
	return 0;
}

int config_read_interface(const struct value *value, struct interface *interface)
{
	struct settings *settings = &interface->settings;
	int r;

	interface->count = 1;
	interface->placement = PLACEMENT_SPREAD;
	r = schema_read(value, fields, interface);
	if (r < 0)
		return r;

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		settings->vf.present[i] = node_find(value->node, vf_setting_name(i));
	settings->has_traffic_class = node_find(value->node, "trafficClass");
	/* A cloud drops what leaves by one NIC with another's address. */
	if (settings->inherit_addresses && !node_find(value->node, "sourceRouting"))
		settings->source_routing = !settings->options.vrf.table;
	if (interface->request.max_count == 0)
		interface->request.max_count = interface->count;
	if (!settings->network)
		r = scalar_store(value, interface->pool, &settings->network);

	if (r == 0)
		r = check_count(value, interface);
	if (r == 0)
		r = check_vf(value, &settings->vf);
	if (r == 0)
		r = check_addressing(value, interface);
	if (r == 0)
		r = config_check_vrf(value, settings);
	return r < 0 ? r : config_settle_routing(value, interface);
}

void config_clear_interface(struct interface *interface)
{
	free(interface->pool);
	settings_clear(&interface->settings);
	free(interface->request.annotation);
}
