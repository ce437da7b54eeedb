/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/cni_network.h"

#include <string.h>

#include "base/error.h"
#include "base/json.h"
#include "ipam/cni_result.h"
#include "model/route.h"

/* As host-local, whereabouts and static name a subnet, and a list of them. */
static const char *const subnet_keys[] = { "subnet", "range", "address" };
static const char *const list_keys[] = { "ranges", "ipRanges", "addresses" };

static bool read_subnet(const struct json *range, const char *key, struct prefix *ret)
{
	const char *text = json_get_text(range, key);
	/* whereabouts also takes FIRST-LAST/LENGTH. */
	const char *dash = text ? strchr(text, '-') : NULL;

	return text && prefix_parse(dash ? dash + 1 : text, ret) == 0;
}

static bool read_ip(const struct json *object, const char *key, uint8_t family, struct ip *ret)
{
	const char *text = json_get_text(object, key);
	struct ip ip;

	if (!text || ip_parse(text, &ip) < 0 || ip.family != family)
		return false;
	*ret = ip;
	return true;
}

static bool is_within_bounds(const struct json *range, const struct ip *ip)
{
	struct ip first, last;

	return read_ip(range, "rangeStart", ip->family, &first) &&
	       memcmp(first.bytes, ip->bytes, ip_size(ip)) <= 0 &&
	       (!read_ip(range, "rangeEnd", ip->family, &last) ||
		memcmp(ip->bytes, last.bytes, ip_size(ip)) <= 0);
}

/* Finds the range of the address, or else the first with its subnet, which may have several.
 * Returns how many subnets it has seen. */
static size_t find_range(const struct json *node, const struct ip *ip, const struct json **found)
{
	struct prefix subnet;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(subnet_keys); i++) {
		if (!read_subnet(node, subnet_keys[i], &subnet))
			continue;
		count++;
		if (prefix_contains(&subnet, ip) && (!*found || is_within_bounds(node, ip)))
			*found = node;
	}
	for (size_t i = 0; i < json_length(node); i++)
		count += find_range(json_at(node, i), ip, found);
	for (size_t i = 0; json_is_object(node) && i < ARRAY_SIZE(list_keys); i++)
		count += find_range(json_get(node, list_keys[i]), ip, found);
	return count;
}

static struct ip gateway_of(const struct json *ipam, const struct json *range, uint8_t family)
{
	struct ip gateway = { 0 };
	struct prefix subnet;

	if (read_ip(range, "gateway", family, &gateway))
		return gateway;
	/* host-local's default is the subnet's first address. */
	if (read_subnet(range, "subnet", &subnet)) {
		gateway = prefix_network(&subnet).ip;
		gateway.bytes[ip_size(&gateway) - 1] |= 1;
	} else {
		read_ip(ipam, "gateway", family, &gateway);
	}
	return gateway;
}

int cni_network_apply(const char *ipam, struct addressing *addressing, struct error *error)
{
	CLEANUP(addressing_clear) struct addressing network = { 0 };
	CLEANUP(json_free) struct json *json = NULL;
	int r = json_parse(ipam, strlen(ipam), &json, error);

	for (size_t i = 0; r == 0 && i < addressing->address_count; i++) {
		struct address *address = &addressing->addresses[i];
		const struct addressing one = { .addresses = address, .address_count = 1 };
		const struct json *range = NULL;
		struct ip gateway;

		/* static often names none, and leaves every address to the pod. */
		if (find_range(json, &address->prefix.ip, &range) > 0 && !range)
			continue;
		gateway = gateway_of(json, range, address->prefix.ip.family);
		/* A pod that asks for the gateway's address is the router. */
		if (ip_equal(&gateway, &address->prefix.ip))
			continue;
		address->gateway = gateway;
		r = addressing_add_all(&network, &one) < 0 ? error_no_memory(error) : 0;
	}
	if (r == 0 && network.address_count > 0)
		r = cni_result_routes(json, &network, error);
	if (r < 0)
		return error_prefix(error, r, "cannot read the IPAM configuration");
	addressing_drop_other_family(&network);
	addressing_drop_replaced(&network, addressing);
	network.address_count = 0;
	return addressing_add_all(addressing, &network) < 0 ? error_no_memory(error) : 0;
}
