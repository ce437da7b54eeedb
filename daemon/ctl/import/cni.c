/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/cni.h"

#include "base/json.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"
#include "ctl/import/ipam.h"
#include "ctl/import/network.h"
#include "ctl/import/pool.h"

struct chain {
	struct import *import;
	struct import_network *network;
	const struct import_pool *pool; /* NULL: it is not known */
	struct json *interface;
	bool vfio; /* on any node */
	bool allow_mac;
	bool allow_addresses;
	bool allow_guid;
};

/* The operator's names are vfplug's. */
static const struct {
	const char *name;
	const char *cni_name;
	bool is_number;
} vf_settings[] = {
	{ "vlan", "vlan", true },
	{ "vlanQoS", "vlanQoS", true },
	{ "vlanProto", "vlanProto", false },
	{ "spoofChk", "spoofchk", false },
	{ "trust", "trust", false },
	{ "linkState", "link_state", false },
	{ "minTxRate", "min_tx_rate", true },
	{ "maxTxRate", "max_tx_rate", true },
};

static void read_vf_settings(struct chain *chain, bool is_infiniband)
{
	const struct import_network *network = chain->network;
	const bool has_pf = !chain->pool || chain->pool->mode == MODE_VFS;

	/* The operator always sets the VLAN. */
	if (!network->is_cni && !is_infiniband && has_pf)
		json_add_u64(chain->interface, "vlan", 0);
	for (size_t i = 0; i < ARRAY_SIZE(vf_settings); i++) {
		const char *name = vf_settings[i].name;
		const struct source_value value = source_take(
			&network->settings, network->is_cni ? vf_settings[i].cni_name : name);
		const char *text = source_text(&value);

		if (!text)
			continue;
		if (!has_pf)
			source_drop(&value, "this is set on the PF, which a VM does not see");
		else if (is_infiniband && !text_equal(name, "linkState"))
			source_drop(&value, "ib-sriov does not set this either");
		else if (vf_settings[i].is_number)
			json_add_i64(chain->interface, name, source_number(&value));
		else if (text_equal(text, "on") || text_equal(text, "off"))
			json_add_bool(chain->interface, name, text_equal(text, "on"));
		else
			json_add_text(chain->interface, name, text);
		if (text_equal(name, "minTxRate") && source_number(&value) > 0 &&
		    json_get(chain->interface, name))
			source_note(
				&value,
				"this is now a reservation too: a pod is refused once its PF's link speed is used up");
	}
}

static void drop_field(const struct source_value *map, const char *key, const char *reason)
{
	const struct source_value value = source_take(map, key);

	source_drop(&value, "%s", reason);
}

static void read_capabilities(struct chain *chain, const struct source_value *plugin)
{
	struct source_value capabilities = source_take(plugin, "capabilities");
	bool mac, addresses, guid;

	capabilities = source_open(&capabilities, false);
	mac = source_take_bool(&capabilities, "mac");
	addresses = source_take_bool(&capabilities, "ips");
	guid = source_take_bool(&capabilities, "infinibandGUID");
	/* These two are between Multus and the plugin. */
	source_ignore_field(&capabilities, "deviceID");
	source_ignore_field(&capabilities, "CNIDeviceInfoFile");
	if ((mac || addresses || guid) && chain->import->match == IMPORT_BY_LABEL)
		source_note(
			&capabilities,
			"pods now ask in the annotation vfplug.io/request, where ips is called addresses");
	chain->allow_mac |= mac;
	chain->allow_addresses |= addresses;
	chain->allow_guid |= guid && import_network_is(chain->network, "ib-sriov") && !chain->vfio;
	if (guid && !chain->allow_guid)
		drop_field(&capabilities, "infinibandGUID",
			   "only ib-sriov with a kernel driver has one");
	source_leave_rest(&capabilities, "a pod cannot ask vfplug for this");
}

static bool has_default_route(const struct json *ipam)
{
	for (struct json_member route = { 0 }; json_next(json_get(ipam, "routes"), &route);)
		if (text_ends_with(json_get_text(route.value, "dst") ?: "", "/0"))
			return true;
	return false;
}

static void read_ipam(struct chain *chain)
{
	const bool by_label = chain->import->match == IMPORT_BY_LABEL;
	struct source_value ipam = source_take(&chain->network->settings, "ipam");
	const struct json *kept;
	const char *type;

	ipam = source_open(&ipam, false);
	if (!source_is_set(&ipam))
		return;
	import_ipam(chain->import, &ipam, chain->network->cni_name, chain->interface);
	kept = json_get(chain->interface, "ipam");
	type = json_get_text(kept, "type");
	if (!type)
		return;
	/* Multus passes a pod's ips as an argument too, whatever the capabilities. */
	chain->allow_addresses |= !by_label && !text_equal(type, "dhcp");
	chain->allow_addresses |= text_equal(type, "static") && !json_get(kept, "addresses");
	if (by_label && has_default_route(kept))
		source_note(
			&ipam,
			"the default route stays on eth0, as it did; for pods that had Multus's default-route, use --match annotation, or routes with keepOnPrimary");
}

/* Whether a setting is there, and the device has a kernel interface to take it. */
static bool applies_to_link(const struct chain *chain, const struct source_value *setting)
{
	if (chain->vfio)
		source_drop(setting, "a device on vfio-pci has no kernel interface");
	return source_is_set(setting) && !chain->vfio;
}

static void read_link_number(struct chain *chain, const struct source_value *plugin,
			     const char *key, const char *name)
{
	const struct source_value value = source_take(plugin, key);
	/* An MTU of 0 stands for none, but a queue may have that length. */
	const int64_t least = text_equal(key, "mtu") ? 1 : 0;

	if (source_number(&value) >= least && applies_to_link(chain, &value))
		json_add_i64(chain->interface, name, source_number(&value));
}

static void read_link_flag(struct chain *chain, const struct source_value *plugin, const char *key,
			   const char *name)
{
	const struct source_value value = source_take(plugin, key);

	if (source_take_bool(plugin, key) && applies_to_link(chain, &value))
		json_add_bool(chain->interface, name, true);
}

/* The kernel joins these with the interface's own, as the larger of the two. */
static bool adds_to_each_interface(const char *name)
{
	static const char *const names[] = { "arp_announce", "arp_filter", "arp_ignore",
					     "arp_accept",   "arp_notify", "accept_local",
					     "rp_filter",    "proxy_arp" };

	for (size_t i = 0; name && i < ARRAY_SIZE(names); i++)
		if (text_equal(name, names[i]))
			return true;
	return false;
}

static bool is_own_sysctl(const char *key)
{
	static const char *const starts[] = { "net.ipv4.conf.IFNAME.", "net.ipv6.conf.IFNAME.",
					      "net.ipv4.neigh.IFNAME.", "net.ipv6.neigh.IFNAME." };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (text_after(key, starts[i]))
			return true;
	return false;
}

static void read_sysctls(struct chain *chain, const struct source_value *sysctls)
{
	/* A second tuning plugin adds to those of the first. */
	struct json *kept = (struct json *)json_get(chain->interface, "sysctls");
	struct source_value value;
	const char *key;

	for (size_t i = 0; source_next(sysctls, &i, &key, &value);) {
		const char *text = source_text(&value);
		const char *of_all = text_after(key, "net.ipv4.conf.all.");

		if (text && adds_to_each_interface(of_all)) {
			key = reader_format(value.reader, "net.ipv4.conf.IFNAME.%s", of_all);
			if (json_get(kept, key)) {
				source_drop(&value, "the interface's own value counts");
				continue;
			}
			source_note(
				&value,
				"this is now set for the interface alone, and a higher value that conf.all inherits from the host overrides it");
		}
		if (!text || !is_own_sysctl(key)) {
			source_drop(
				&value,
				"vfplug sets only the interface's own sysctls, which have IFNAME in their names");
			continue;
		}
		kept = kept ?: json_add_object(chain->interface, "sysctls");
		json_add_text(kept, key, text);
	}
}

static void read_tuning(struct chain *chain, const struct source_value *plugin)
{
	const struct source_value sysctls = source_take(plugin, "sysctl");

	json_add_text(chain->interface, "mac", source_take_text(plugin, "mac"));
	read_link_number(chain, plugin, "mtu", "mtu");
	read_link_number(chain, plugin, "txQLen", "txQueueLength");
	read_link_flag(chain, plugin, "promisc", "promiscuous");
	read_link_flag(chain, plugin, "allmulti", "allMulticast");
	if (applies_to_link(chain, &sysctls))
		read_sysctls(chain, &sysctls);
	read_capabilities(chain, plugin);
	chain->allow_mac |= chain->import->match != IMPORT_BY_LABEL;
}

static void read_vrf(struct chain *chain, const struct source_value *plugin)
{
	const struct source_value table = source_take(plugin, "table");
	struct json *vrf = json_add_object(chain->interface, "vrf");

	json_add_text(vrf, "name", source_need_text(plugin, "vrfname"));
	if (source_number(&table) > 0)
		json_add_i64(vrf, "table", source_number(&table));
}

static void read_sbr(struct chain *chain, const struct source_value *plugin)
{
	json_add_bool(chain->interface, "sourceRouting", true);
	source_note(
		plugin,
		"unlike sbr, sourceRouting lets unbound sockets use the interface's routes too, apart from a default one");
}

static void read_chained(struct chain *chain, const struct source_value *plugin)
{
	const char *type = source_need_text(plugin, "type");

	source_ignore_field(plugin, "name");
	source_ignore_field(plugin, "cniVersion");
	if (text_equal(type, "tuning")) {
		read_tuning(chain, plugin);
	} else if (text_equal(type, "sbr")) {
		if (!json_get(chain->interface, "ipam") && !chain->allow_addresses)
			source_drop(plugin, "sbr has no address to route by");
		else if (applies_to_link(chain, plugin))
			read_sbr(chain, plugin);
	} else if (text_equal(type, "vrf")) {
		if (applies_to_link(chain, plugin))
			read_vrf(chain, plugin);
	} else if (text_equal(type, "rdma")) {
		if (chain->pool && !chain->pool->is_rdma && chain->pool->mode != MODE_SHARED)
			source_drop(plugin, "the pool does not have isRdma");
	} else {
		source_drop(plugin, "vfplug cannot chain the plugin %s", QUOTED(type));
	}
}

static void read_sriov(struct chain *chain)
{
	const struct source_value *settings = &chain->network->settings;
	const struct source_value level = source_take(settings, "logLevel");
	const bool is_infiniband = import_network_is(chain->network, "ib-sriov");

	read_vf_settings(chain, is_infiniband);
	drop_field(settings, "mtu", "the SR-IOV plugins do not set the MTU either");
	/* The API server fills in "info". */
	if (!text_equal(source_text(&level) ?: "info", "info"))
		source_drop(&level, NO_SUCH_SETTING);
	if (source_take_text(settings, "deviceID"))
		chain->network->problem =
			"its deviceID names one VF; make a pool of that with pciAddresses";
	if (!is_infiniband) {
		json_add_text(chain->interface, "mac", source_take_text(settings, "mac"));
		chain->allow_mac |= chain->import->match != IMPORT_BY_LABEL;
		return;
	}
	drop_field(
		settings, "pkey",
		"only ib-kubernetes acted on it; set a guid that the subnet manager has in this partition");
	if (source_take_bool(settings, "ibKubernetesEnabled"))
		drop_field(settings, "ibKubernetesEnabled",
			   "vfplug does not wait for ib-kubernetes to choose a GUID");
	if (source_take_bool(settings, "rdmaIsolation") && chain->pool && !chain->pool->is_rdma)
		drop_field(settings, "rdmaIsolation", "the pool does not have isRdma");
}

static void read_share(struct chain *chain)
{
	const struct source_value *settings = &chain->network->settings;
	const bool is_macvlan = import_network_is(chain->network, "macvlan");
	const char *own_mode = is_macvlan ? "bridge" : "l2";

	if (!text_equal(source_take_text(settings, "mode") ?: own_mode, own_mode))
		drop_field(settings, "mode",
			   "a share is a macvlan in bridge mode, or an ipvlan in l2");
	read_link_number(chain, settings, "mtu", "mtu");
	if (!is_macvlan)
		return;
	json_add_text(chain->interface, "mac", source_take_text(settings, "mac"));
	chain->allow_mac |= chain->import->match != IMPORT_BY_LABEL;
}

static void write_allowed(const struct chain *chain)
{
	const bool route = chain->import->match != IMPORT_BY_LABEL && !chain->vfio &&
			   !json_get(chain->interface, "vrf") &&
			   (chain->allow_addresses || json_get(chain->interface, "ipam"));
	/* A bond takes its MAC from a leg, and a whole NIC on vfio-pci keeps its own. */
	const bool mac = chain->allow_mac && chain->network->type->devices != DEVICES_BOND &&
			 !import_network_is(chain->network, "ipvlan") &&
			 !(chain->vfio && chain->pool->mode == MODE_WHOLE);
	struct json *allow;

	if (chain->allow_mac && !mac)
		source_note(&chain->network->spec, "a pod cannot choose the MAC of such a link");
	if (!mac && !chain->allow_addresses && !chain->allow_guid && !route)
		return;
	allow = json_add_array(json_add_object(chain->interface, "podRequest"), "allow");
	json_add_text(allow, NULL, mac ? "mac" : NULL);
	json_add_text(allow, NULL, chain->allow_addresses ? "addresses" : NULL);
	json_add_text(allow, NULL, chain->allow_guid ? "guid" : NULL);
	json_add_text(allow, NULL, route ? "defaultRoute" : NULL);
}

void import_cni(struct import *import, struct import_network *network)
{
	struct chain chain = { .import = import,
			       .network = network,
			       .pool = import_find_pool(import, network->pool),
			       .interface = network->interface };

	if (import_network_is(network, "ipoib")) {
		source_drop(
			&network->object, "%s",
			import->match == IMPORT_THROUGH_MULTUS
				? "its pods get a share from vfplug, and their link and address from the ipoib plugin, so keep its attachment"
				: "its pods get a share of the HCA, but no IPoIB link or address; for those, keep Multus with --match multus");
		return;
	}
	if (chain.pool)
		chain.vfio = import_pool_set_interface(import, chain.pool, chain.interface);
	if (network->type->devices == DEVICES_VFS)
		read_sriov(&chain);
	else if (network->type->devices == DEVICES_SHARED)
		read_share(&chain);
	else if (network->type->devices == DEVICES_BOND)
		read_link_number(&chain, &network->settings, "mtu", "mtu");
	read_capabilities(&chain, &network->settings);
	read_ipam(&chain);
	for (size_t i = network->chain_start; i < source_length(&network->chain); i++) {
		const struct source_value plugin = source_at(&network->chain, i);

		read_chained(&chain, &plugin);
	}
	write_allowed(&chain);
}
