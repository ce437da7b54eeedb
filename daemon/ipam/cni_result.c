/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/cni_result.h"

#include <linux/rtnetlink.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "kernel/ip/ip_message.h"
#include "model/route.h"

#define ENTRIES_MAX 1024U
#define CODE_INCOMPATIBLE_VERSION 1U

static int refuse(const struct json *item, const char *key, const char *expected,
		  struct error *error)
{
	CLEANUP(buffer_clear) struct buffer value = { 0 };
	const char *text = json_get_text(item, key);

	if (!text)
		return error_set(error, -EBADMSG, "\"%s\" is not %s", key, expected);
	text_add_printable(&value, text);
	return error_set(error, -EBADMSG, "\"%s\": \"%.100s\" is not %s", key, buffer_text(&value),
			 expected);
}

/* An address and a route are each a prefix with an optional gateway. */
static int read_entry(const struct json *item, const char *prefix_key, struct prefix *prefix,
		      const char *gateway_key, struct ip *gateway, struct error *error)
{
	const char *text = json_get_text(item, prefix_key);

	if (!text || prefix_parse(text, prefix) < 0)
		return refuse(item, prefix_key, "an address with a prefix length", error);
	text = json_get_text(item, gateway_key);
	if (!json_get(item, gateway_key) || (text && !text[0]))
		return 0;
	if (!text || ip_parse(text, gateway) < 0 || gateway->family != prefix->ip.family)
		return refuse(item, gateway_key, "an address of the same family", error);
	return 0;
}

static int read_address(const struct json *item, struct addressing *addressing, struct error *error)
{
	struct address *address = ARRAY_ADD(addressing->addresses, addressing->address_count);
	int r;

	if (!address)
		return error_no_memory(error);
	r = read_entry(item, "address", &address->prefix, "gateway", &address->gateway, error);
	if (r < 0)
		return r;
	if (ip_is_unspecified(&address->prefix.ip))
		return refuse(item, "address", "an address that a link can have", error);
	if (ip_is_unspecified(&address->gateway))
		address->gateway = (struct ip){ 0 };
	return 0;
}

static int read_route(const struct json *item, struct route *route, struct error *error)
{
	const struct {
		const char *key;
		uint32_t *value;
	} numbers[] = {
		{ "priority", &route->metric }, { "table", &route->table },
		{ "scope", &route->scope },	{ "mtu", &route->mtu },
		{ "advmss", &route->advmss },
	};
	const int r = read_entry(item, "dst", &route->to, "gw", &route->via, error);
	const char *fault;

	if (r < 0)
		return r;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		const struct json *number = json_get(item, numbers[i].key);

		if (number && json_to_u32(number, numbers[i].value) < 0)
			return refuse(item, numbers[i].key, "a whole number from 0 to 4294967295",
				      error);
	}
	if (route->table == RT_TABLE_MAIN)
		route->table = 0;
	fault = route_fault(route);
	if (fault)
		return error_set(error, -EBADMSG, "the route to %s %s",
				 prefix_text(&route->to).text, fault);
	return 0;
}

int cni_result_routes(const struct json *object, struct addressing *addressing, struct error *error)
{
	const struct json *routes = json_get(object, "routes");
	int r = 0;

	if (routes && !json_is_array(routes))
		return refuse(object, "routes", "a list", error);
	if (addressing->address_count + json_length(routes) > ENTRIES_MAX)
		return error_set(error, -EBADMSG, "it has more than %u addresses and routes",
				 ENTRIES_MAX);
	for (size_t i = 0; r == 0 && i < json_length(routes); i++) {
		struct route *route = ARRAY_ADD(addressing->routes, addressing->route_count);

		r = route ? read_route(json_at(routes, i), route, error) : error_no_memory(error);
	}
	return r;
}

int cni_result_parse(const char *text, size_t length, struct addressing *ret, struct error *error)
{
	CLEANUP(json_free) struct json *result = NULL;
	struct addressing addressing = { 0 };
	const struct json *ips;
	int r = json_parse(text, length, &result, error);

	if (r < 0)
		return r;
	ips = json_get(result, "ips");
	if (json_length(ips) == 0)
		return error_set(error, -EBADMSG, "it has no address");

	for (size_t i = 0; r == 0 && i < json_length(ips); i++)
		r = read_address(json_at(ips, i), &addressing, error);
	if (r == 0)
		r = cni_result_routes(result, &addressing, error);
	if (r < 0) {
		addressing_clear(&addressing);
		return r;
	}
	*ret = addressing;
	return 0;
}

bool cni_result_message(const char *text, size_t length, struct buffer *message)
{
	CLEANUP(json_free) struct json *result = NULL;
	const char *summary, *details;

	if (json_parse(text, length, &result, NULL) < 0)
		return false;
	summary = json_get_text(result, "msg");
	details = json_get_text(result, "details");
	if (!summary || !summary[0])
		return false;
	text_add_printable(message, summary);
	if (details && details[0]) {
		buffer_add_text(message, ": ");
		text_add_printable(message, details);
	}
	return true;
}

bool cni_result_refuses_version(const char *text, size_t length)
{
	CLEANUP(json_free) struct json *result = NULL;
	uint32_t code;

	return json_parse(text, length, &result, NULL) == 0 &&
	       json_to_u32(json_get(result, "code"), &code) == 0 &&
	       code == CODE_INCOMPATIBLE_VERSION;
}
