/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/cni.h"

#include "base/json.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/pool.h"

struct chain {
	const struct import_pool *pool; /* NULL: it is not known */
	struct json *interface;
	struct source_value ipam;
	bool allow_mac;
	bool allow_addresses;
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

static void read_vf_settings(struct chain *chain, struct source_value *map, bool is_cni)
{
	for (size_t i = 0; i < ARRAY_SIZE(vf_settings); i++) {
		const char *name = vf_settings[i].name;
		const struct source_value value =
			source_take(map, is_cni ? vf_settings[i].cni_name : name);
		const char *text = source_text(&value);

		if (!text)
			continue;
		if (vf_settings[i].is_number)
			json_add_i64(chain->interface, name, source_number(&value));
		else if (text_equal(text, "on") || text_equal(text, "off"))
			json_add_bool(chain->interface, name, text_equal(text, "on"));
		else
			json_add_text(chain->interface, name, text);
		if (text_equal(name, "minTxRate") && source_number(&value) > 0)
			source_note(
				&value,
				"this is now a reservation too: a pod is refused once its PF's link speed is used up");
	}
}

static void read_capabilities(struct chain *chain, struct source_value *plugin)
{
	struct source_value capabilities = source_take(plugin, "capabilities");
	bool mac, addresses;

	capabilities = source_open(&capabilities, false);
	mac = source_take_bool(&capabilities, "mac");
	addresses = source_take_bool(&capabilities, "ips");
	if (mac || addresses)
		source_note(
			&capabilities,
			"pods now ask in the annotation vfplug.io/request, with the fields mac and addresses");
	chain->allow_mac |= mac;
	chain->allow_addresses |= addresses;
	source_leave_rest(&capabilities, "a pod cannot ask vfplug for this");
}

static void read_ipam(struct chain *chain, struct source_value *plugin)
{
	const struct source_value ipam = source_take(plugin, "ipam");

	chain->ipam = source_open(&ipam, false);
	if (source_is_set(&chain->ipam))
		source_copy(&chain->ipam, chain->interface, "ipam");
}

/* Whether a setting is there, and the VF has a kernel interface to take it. */
static bool applies_to_link(const struct chain *chain, const struct source_value *setting)
{
	if (!source_is_set(setting))
		return false;
	if (!chain->pool || !chain->pool->vfio)
		return true;
	source_note(setting, "not carried over: a VF on vfio-pci has no kernel interface");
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

		if (!text || !is_own_sysctl(key)) {
			source_note(
				&value,
				"not carried over: vfplug sets only the interface's own sysctls, which have IFNAME in their names");
			continue;
		}
		if (!kept)
			kept = json_add_object(chain->interface, "sysctls");
		json_add_text(kept, key, text);
	}
}

static void read_tuning(struct chain *chain, struct source_value *plugin)
{
	const struct source_value sysctls = source_take(plugin, "sysctl");
	const struct source_value mtu = source_take(plugin, "mtu");

	json_add_text(chain->interface, "mac", source_take_text(plugin, "mac"));
	if (source_number(&mtu) > 0 && applies_to_link(chain, &mtu))
		json_add_i64(chain->interface, "mtu", source_number(&mtu));
	if (applies_to_link(chain, &sysctls))
		read_sysctls(chain, &sysctls);
	read_capabilities(chain, plugin);
}

static void read_chained(struct chain *chain, struct source_value *plugin)
{
	const char *type = source_need_text(plugin, "type");

	if (text_equal(type, "tuning")) {
		read_tuning(chain, plugin);
	} else if (text_equal(type, "sbr")) {
		if (!json_get(chain->interface, "ipam") && !chain->allow_addresses)
			source_note(plugin, "not carried over: sbr has no address to route by");
		else if (applies_to_link(chain, plugin))
			json_add_bool(chain->interface, "sourceRouting", true);
	} else if (text_equal(type, "rdma")) {
		if (chain->pool && !chain->pool->is_rdma)
			source_note(plugin, "not carried over: the pool does not have isRdma");
	} else {
		source_note(plugin, "not carried over: vfplug cannot chain the plugin %s",
			    QUOTED(type));
		return;
	}
	source_take(plugin, "name");
	source_take(plugin, "cniVersion");
	source_leave_rest(plugin, NO_SUCH_SETTING);
}

static void finish(struct chain *chain, const struct source_value *plugins, size_t first,
		   const char *cni_name)
{
	const struct import_pool *pool = chain->pool;
	struct json *allow;

	if (pool && pool->mtu > 0 && !pool->vfio)
		json_add_i64(chain->interface, "mtu", pool->mtu);
	if (pool && pool->ignore_numa)
		json_add_text(chain->interface, "numa", "ignore");
	/* IPAM plugins file their leases under this name. */
	if (source_is_set(&chain->ipam))
		json_add_text(chain->interface, "network", cni_name);
	for (size_t i = first; i < source_length(plugins); i++) {
		struct source_value plugin = source_at(plugins, i);

		read_chained(chain, &plugin);
	}
	if (!chain->allow_mac && !chain->allow_addresses)
		return;
	allow = json_add_array(json_add_object(chain->interface, "podRequest"), "allow");
	json_add_text(allow, NULL, chain->allow_mac ? "mac" : NULL);
	json_add_text(allow, NULL, chain->allow_addresses ? "addresses" : NULL);
}

bool import_cni_is_sriov(const struct source_value *config)
{
	struct source_value top = *config;
	const struct source_value plugins = source_take(&top, "plugins");
	struct source_value first = source_length(&plugins) ? source_at(&plugins, 0) : top;
	const char *type = source_take_text(&first, "type");

	if (type && text_equal(type, "sriov"))
		return true;
	source_note(config, "not carried over: the network's type is %s, and not sriov",
		    type ? QUOTED(type) : "missing");
	return false;
}

const char *import_cni_config(const struct import_pool *pool, const char *network,
			      struct source_value *config, struct json *interface)
{
	struct chain chain = { .pool = pool, .interface = interface };
	const struct source_value plugins = source_take(config, "plugins");
	const char *name = source_take_text(config, "name");
	struct source_value listed, *sriov = config, device, mtu;

	source_take(config, "cniVersion");
	if (source_length(&plugins)) {
		source_leave_rest(config, NO_SUCH_SETTING);
		listed = source_at(&plugins, 0);
		sriov = &listed;
		source_take(sriov, "name");
		source_take(sriov, "cniVersion");
	}
	source_take(sriov, "type");
	device = source_take(sriov, "deviceID");
	read_vf_settings(&chain, sriov, true);
	json_add_text(interface, "mac", source_take_text(sriov, "mac"));
	read_ipam(&chain, sriov);
	read_capabilities(&chain, sriov);
	mtu = source_take(sriov, "mtu");
	if (source_is_set(&mtu))
		source_note(&mtu, "not carried over: sriov-cni does not set the MTU either");
	source_leave_rest(sriov, NO_SUCH_SETTING);
	finish(&chain, &plugins, 1, name ? name : network);
	return source_is_set(&device)
		       ? "its deviceID names one VF; make a pool of that with pciAddresses"
		       : NULL;
}

const char *import_cni_of_operator(const struct import_pool *pool, const char *network,
				   struct source_value *spec, struct json *interface)
{
	struct chain chain = { .pool = pool, .interface = interface };
	struct source_value plugins = source_take(spec, "metaPlugins");
	const struct source_value level = source_take(spec, "logLevel");
	const char *level_name = source_text(&level);

	/* The operator always sets the VLAN. */
	json_add_u64(interface, "vlan", 0);
	read_vf_settings(&chain, spec, false);
	read_ipam(&chain, spec);
	read_capabilities(&chain, spec);
	plugins = source_open(&plugins, true);
	finish(&chain, &plugins, 0, network);
	/* The API server fills in "info". */
	if (level_name && !text_equal(level_name, "info"))
		source_note(&level, "not carried over: " NO_SUCH_SETTING);
	return NULL;
}
