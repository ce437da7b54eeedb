/* SPDX-License-Identifier: Apache-2.0 */
#include "model/settings.h"

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "model/tuning.h"

const char *vf_setting_name(enum vf_setting setting)
{
	static const char *const names[VF_SETTING_COUNT] = {
		[VF_VLAN] = "vlan",
		[VF_VLAN_QOS] = "vlanQoS",
		[VF_VLAN_PROTO] = "vlanProto",
		[VF_MIN_TX_RATE] = "minTxRate",
		[VF_MAX_TX_RATE] = "maxTxRate",
		[VF_SPOOF_CHECK] = "spoofChk",
		[VF_TRUST] = "trust",
		[VF_LINK_STATE] = "linkState",
	};

	return names[setting];
}

const char *drift_setting_name(unsigned setting)
{
	return setting == DRIFT_MAC ? "mac" : vf_setting_name(setting);
}

void vf_settings_to_json(const struct vf_settings *vf, struct json *object)
{
	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (vf->present[i])
			json_add_u64(object, vf_setting_name(i), vf->value[i]);
}

int vf_settings_from_json(const struct json *object, struct vf_settings *ret)
{
	struct vf_settings vf = { 0 };

	if (!json_is_object(object))
		return -EINVAL;
	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++) {
		const struct json *value = json_get(object, vf_setting_name(i));

		vf.present[i] = value;
		if (value && json_to_u32(value, &vf.value[i]) < 0)
			return -EINVAL;
	}
	*ret = vf;
	return 0;
}

int addressing_add_all(struct addressing *addressing, const struct addressing *source)
{
	for (size_t i = 0; i < source->address_count; i++)
		if (ARRAY_APPEND(addressing->addresses, addressing->address_count,
				 source->addresses[i]) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < source->route_count; i++)
		if (ARRAY_APPEND(addressing->routes, addressing->route_count, source->routes[i]) <
		    0)
			return -ENOMEM;
	return 0;
}

const struct ip *addressing_shared(const struct addressing *a, const struct addressing *b)
{
	for (size_t i = 0; i < a->address_count; i++)
		for (size_t k = 0; k < b->address_count; k++)
			if (ip_equal(&a->addresses[i].prefix.ip, &b->addresses[k].prefix.ip))
				return &a->addresses[i].prefix.ip;
	return NULL;
}

static struct json *add_hop(struct json *array, const char *prefix_key, const struct prefix *prefix,
			    const char *ip_key, const struct ip *ip)
{
	struct json *item = json_add_object(array, NULL);

	json_add_text(item, prefix_key, prefix_text(prefix).text);
	if (ip->family)
		json_add_text(item, ip_key, ip_text(ip).text);
	return item;
}

static void add_route(struct json *routes, const struct route *route)
{
	struct json *item = add_hop(routes, "to", &route->to, "via", &route->via);

	json_add_u64(item, "metric", route->metric);
	json_add_nonzero(item, "table", route->table);
	json_add_nonzero(item, "scope", route->scope);
	json_add_nonzero(item, "mtu", route->mtu);
	json_add_nonzero(item, "advmss", route->advmss);
	json_add_flag(item, "preferred", route->preferred);
}

void addressing_to_json(const struct addressing *addressing, struct json *object)
{
	struct json *addresses = json_add_array(object, "addresses");
	struct json *routes = json_add_array(object, "routes");

	for (size_t i = 0; i < addressing->address_count; i++) {
		const struct address *address = &addressing->addresses[i];

		add_hop(addresses, "address", &address->prefix, "gateway", &address->gateway);
	}
	for (size_t i = 0; i < addressing->route_count; i++)
		add_route(routes, &addressing->routes[i]);
}

static bool read_hop(const struct json *item, const char *prefix_key, struct prefix *prefix,
		     const char *ip_key, struct ip *ip)
{
	const char *prefix_value = json_get_text(item, prefix_key);
	const char *ip_value = json_get_text(item, ip_key);

	return prefix_value && prefix_parse(prefix_value, prefix) == 0 &&
	       (!ip_value || ip_parse(ip_value, ip) == 0);
}

static bool read_written(const struct json *object, const char *key, uint32_t *value)
{
	return !json_get(object, key) || json_get_u32(object, key, value) == 0;
}

static bool read_route(const struct json *item, struct route *route)
{
	route->preferred = json_is_true(json_get(item, "preferred"));
	return read_hop(item, "to", &route->to, "via", &route->via) &&
	       json_get_u32(item, "metric", &route->metric) == 0 &&
	       read_written(item, "table", &route->table) &&
	       read_written(item, "scope", &route->scope) &&
	       read_written(item, "mtu", &route->mtu) &&
	       read_written(item, "advmss", &route->advmss);
}

int addressing_from_json(const struct json *object, struct addressing *addressing)
{
	const struct json *addresses = json_get(object, "addresses");
	const struct json *routes = json_get(object, "routes");

	if (!json_is_array(addresses) || !json_is_array(routes))
		return -EINVAL;
	for (size_t i = 0; i < json_length(addresses); i++) {
		struct address *address =
			ARRAY_ADD(addressing->addresses, addressing->address_count);

		if (!address)
			return -ENOMEM;
		if (!read_hop(json_at(addresses, i), "address", &address->prefix, "gateway",
			      &address->gateway))
			return -EINVAL;
	}
	for (size_t i = 0; i < json_length(routes); i++) {
		struct route *route = ARRAY_ADD(addressing->routes, addressing->route_count);

		if (!route)
			return -ENOMEM;
		if (!read_route(json_at(routes, i), route))
			return -EINVAL;
	}
	return 0;
}

void addressing_clear(struct addressing *addressing)
{
	free(addressing->addresses);
	free(addressing->routes);
	*addressing = (struct addressing){ 0 };
}

int settings_keep_range(struct settings *settings, const struct prefix *range)
{
	return ARRAY_APPEND(settings->kept_ranges, settings->kept_range_count, *range);
}

/* The neighbours stay: a failover flushes them, and the first leg may be lost by then. */
void settings_make_second_leg(struct settings *settings)
{
	settings->bond.leg = BOND_SECOND_LEG;
	settings->name[0] = settings->address_space[0] = '\0';
	settings->mac = (struct hwaddr){ 0 };
	addressing_clear(&settings->addressing);
	labels_clear(&settings->sysctls);
	pointer_free(&settings->kept_ranges);
	settings->kept_range_count = 0;
	pointer_free(&settings->ipam);
	settings->source_routing = false;
	settings->options.vrf = (struct vrf){ 0 };
	settings->options.promiscuous = settings->options.all_multicast = false;
}

int settings_copy(const struct settings *source, struct settings *ret)
{
	CLEANUP(settings_clear) struct settings copy = *source;
	int r = 0;

	copy.addressing = (struct addressing){ 0 };
	copy.sysctls = (struct labels){ 0 };
	copy.ipam = copy.network = NULL;
	copy.tuning = NULL;
	copy.kept_ranges = NULL;
	copy.kept_range_count = 0;
	copy.options = (struct link_options){ 0 };
	for (size_t i = 0; r == 0 && i < source->kept_range_count; i++)
		r = settings_keep_range(&copy, &source->kept_ranges[i]);
	if (r < 0 || addressing_add_all(&copy.addressing, &source->addressing) < 0 ||
	    link_options_copy(&source->options, &copy.options) < 0 ||
	    labels_set_all(&copy.sysctls, &source->sysctls) < 0 ||
	    tuning_copy(source->tuning, &copy.tuning) < 0 ||
	    text_replace(&copy.ipam, source->ipam) < 0 ||
	    text_replace(&copy.network, source->network) < 0)
		return -ENOMEM;
	*ret = TAKE_STRUCT(copy);
	return 0;
}

void settings_to_json(const struct settings *settings, struct json *object)
{
	struct json *kept =
		settings->kept_range_count ? json_add_array(object, "kept_ranges") : NULL;

	for (size_t i = 0; i < settings->kept_range_count; i++)
		json_add_text(kept, NULL, prefix_text(&settings->kept_ranges[i]).text);
	json_add_text(object, "name", settings->name);
	json_add_text(object, "mac", hwaddr_text(&settings->mac).text);
	json_add_nonzero(object, "guid", settings->guid);
	json_add_u64(object, "mtu", settings->mtu);
	tuning_to_json(settings->tuning, object, "tuning");
	if (settings->has_traffic_class)
		json_add_u64(object, "traffic_class", settings->traffic_class);
	vf_settings_to_json(&settings->vf, json_add_object(object, "vf"));
	addressing_to_json(&settings->addressing, object);
	json_add_labels(object, "sysctls", &settings->sysctls);
	json_add_bool(object, "source_routing", settings->source_routing);
	json_add_flag(object, "inherit_addresses", settings->inherit_addresses);
	json_add_text(object, "ipam", settings->ipam);
	json_add_text(object, "network", settings->network);
	if (settings->address_space[0])
		json_add_text(object, "address_space", settings->address_space);
	json_add_nonzero(object, "address_probe", settings->address_probe);
	bond_to_json(&settings->bond, object);
	link_options_to_json(&settings->options, object);
}

static int read_kept_ranges(const struct json *ranges, struct settings *settings)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < json_length(ranges); i++) {
		const char *text = json_text(json_at(ranges, i));
		struct prefix range;

		if (!text || prefix_parse(text, &range) < 0)
			return -EINVAL;
		r = settings_keep_range(settings, &range);
	}
	return r;
}

int settings_from_json(const struct json *object, struct settings *ret)
{
	CLEANUP(settings_clear) struct settings settings = { 0 };
	const char *mac = json_get_text(object, "mac");
	int r;

	if (JSON_GET_CHARS(object, "name", settings.name) < 0 || !mac ||
	    hwaddr_parse(mac, &settings.mac) < 0 ||
	    json_get_u32(object, "mtu", &settings.mtu) < 0 ||
	    vf_settings_from_json(json_get(object, "vf"), &settings.vf) < 0)
		return -EINVAL;
	json_get_u64(object, "guid", &settings.guid);
	settings.has_traffic_class =
		json_get_u32(object, "traffic_class", &settings.traffic_class) == 0;
	JSON_GET_CHARS(object, "address_space", settings.address_space);
	json_get_u32(object, "address_probe", &settings.address_probe);
	settings.source_routing = json_is_true(json_get(object, "source_routing"));
	settings.inherit_addresses = json_is_true(json_get(object, "inherit_addresses"));
	r = addressing_from_json(object, &settings.addressing);
	if (r == 0)
		r = bond_from_json(object, &settings.bond);
	if (r == 0)
		r = link_options_from_json(object, &settings.options);
	if (r == 0)
		r = read_kept_ranges(json_get(object, "kept_ranges"), &settings);
	if (r == 0)
		r = json_to_labels(json_get(object, "sysctls"), &settings.sysctls);
	if (r == 0)
		r = tuning_from_json(json_get(object, "tuning"), &settings.tuning);
	if (r == 0)
		r = text_replace(&settings.ipam, json_get_text(object, "ipam"));
	if (r == 0)
		r = text_replace(&settings.network, json_get_text(object, "network"));
	if (r == 0)
		*ret = TAKE_STRUCT(settings);
	return r;
}

void settings_clear(struct settings *settings)
{
	addressing_clear(&settings->addressing);
	labels_clear(&settings->sysctls);
	link_options_clear(&settings->options);
	tuning_free(&settings->tuning);
	free(settings->kept_ranges);
	free(settings->ipam);
	free(settings->network);
	*settings = (struct settings){ 0 };
}
