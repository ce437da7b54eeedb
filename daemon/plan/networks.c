/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/networks.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "model/route.h"
#include "plan/annotation.h"
#include "plan/plan.h"

#include "vfplug.h"

#define ANNOTATION_SIZE_MAX (128U * 1024)
#define NAME_LENGTH_MAX 253U
#define GUID_LENGTH 8

/* Go reads keys whatever their case, so pods have them in any. */
static const struct json *field_of(const struct json *entry, const char *key)
{
	const struct json *found = NULL;

	for (struct json_member member = { 0 }; json_is_object(entry) && json_next(entry, &member);)
		if (strcasecmp(member.key, key) == 0)
			found = member.value;
	return found;
}

static bool is_empty(const struct json *value)
{
	struct json_member first = { 0 };

	if (json_is_array(value) || json_is_object(value))
		return !json_next(value, &first);
	return !value || text_equal(json_text(value) ?: "-", "");
}

/* NULL if it asks for nothing. */
static const struct json *wish_of(const struct json *entry, const char *key)
{
	return is_empty(field_of(entry, key)) ? NULL : field_of(entry, key);
}

static char *trimmed(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* [NAMESPACE/]NAME[@INTERFACE] */
static void add_item(struct json *entries, char *item)
{
	struct json *entry = json_add_object(entries, NULL);
	char *name = strsep(&item, "@");

	if (strchr(name, '/'))
		json_add_text(entry, "namespace", trimmed(strsep(&name, "/")));
	json_add_text(entry, "name", trimmed(name));
	json_add_text(entry, "interface", item ? trimmed(item) : NULL);
}

static int parse_list(const char *text, struct json **ret, struct error *error)
{
	CLEANUP(pointer_free) char *copy = strdup(text);
	char *rest = copy && trimmed(copy)[0] ? copy : NULL;

	*ret = json_new_array();
	while (rest && json_length(*ret) <= VFPLUG_INTERFACES_MAX && json_is_complete(*ret))
		add_item(*ret, strsep(&rest, ","));
	return copy && json_is_complete(*ret) ? 0 : error_no_memory(error);
}

static bool is_name(const char *text)
{
	return text && text[0] && strlen(text) <= NAME_LENGTH_MAX &&
	       !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-.")];
}

int networks_parse(const char *text, struct json **ret, struct error *error)
{
	CLEANUP(json_free) struct json *entries = NULL;
	const size_t length = strlen(text);
	int r;

	if (length > ANNOTATION_SIZE_MAX)
		return error_set(error, -EINVAL, "%zu bytes long; the limit is %u", length,
				 ANNOTATION_SIZE_MAX);
	r = strpbrk(text, "[{\"") ? json_parse(text, length, &entries, error)
				  : parse_list(text, &entries, error);
	if (r < 0)
		return r == -ENOMEM ? r : -EINVAL;
	if (!json_is_array(entries))
		return error_set(error, -EINVAL,
				 "not an array; write a,b@net7 or [{\"name\": \"a\"}]");
	if (json_length(entries) > VFPLUG_INTERFACES_MAX)
		return error_set(error, -EINVAL, "it names more than %u networks",
				 VFPLUG_INTERFACES_MAX);
	for (size_t i = 0; i < json_length(entries); i++) {
		const struct json *entry = json_at(entries, i);
		const struct json *namespace = wish_of(entry, "namespace");

		if (!is_name(json_text(field_of(entry, "name"))) ||
		    (namespace && !is_name(json_text(namespace))))
			return error_set(
				error, -EINVAL,
				"entry %zu needs a name, and may have a namespace, of small letters, digits, '-' and '.'",
				i + 1);
	}
	*ret = TAKE_PTR(entries);
	return 0;
}

struct network_title networks_title(const struct json *entry, const char *namespace)
{
	struct network_title title;

	TEXT_FORMAT(title.text, "%s/%s", json_text(wish_of(entry, "namespace")) ?: namespace,
		    json_text(field_of(entry, "name")));
	return title;
}

bool networks_match(const struct strv *globs, const struct json *entry, const char *namespace)
{
	const struct network_title title = networks_title(entry, namespace);
	const bool own = text_equal(json_text(wish_of(entry, "namespace")) ?: namespace, namespace);
	const char *name = json_text(field_of(entry, "name"));

	for (size_t i = 0; i < globs->count; i++) {
		const bool whole = strchr(globs->items[i], '/');

		if ((whole || own) && fnmatch(globs->items[i], whole ? title.text : name, 0) == 0)
			return true;
	}
	return false;
}

static int apply_name(const struct json *value, struct settings *settings, struct error *error)
{
	const char *name = json_text(value) ?: "";

	for (const char *at = name; *at; at++)
		if (text_hidden_character(at))
			name = "";
	if (!link_name_is_valid(name))
		return error_set(
			error, -EINVAL,
			"the interface must have a name of up to 15 bytes, without spaces, '/', ':' or '%%'");
	TEXT_COPY(settings->name, name);
	return 0;
}

/* Of the subnet with that address, wherever an IPAM's settings have it; or 0. */
/* NOLINTNEXTLINE(misc-no-recursion): json_parse() bounds the depth. */
static unsigned subnet_length(const struct json *ipam, const struct ip *ip)
{
	struct prefix subnet;
	unsigned length = 0;

	if (prefix_parse(json_get_text(ipam, "subnet") ?: json_get_text(ipam, "range") ?: "",
			 &subnet) == 0 &&
	    prefix_contains(&subnet, ip))
		return subnet.length;
	for (struct json_member member = { 0 }; !length && json_next(ipam, &member);)
		length = subnet_length(member.value, ip);
	return length;
}

/* host-local takes an address without its prefix length. */
static void add_address(struct json *addresses, const struct json *value, const char *ipam_text)
{
	CLEANUP(json_free) struct json *ipam = NULL;
	struct prefix address = { 0 };

	if (ipam_text && ip_parse(json_text(value) ?: "", &address.ip) == 0 &&
	    json_parse(ipam_text, strlen(ipam_text), &ipam, NULL) == 0)
		address.length = (uint8_t)subnet_length(ipam, &address.ip);
	if (address.length)
		json_add_text(addresses, NULL, prefix_text(&address).text);
	else
		json_add_shared(addresses, NULL, value);
}

static int apply_request(const struct json *entry, struct iface_request *iface, struct error *error)
{
	CLEANUP(json_free) struct json *request = json_new_object();
	const struct json *args = field_of(entry, "cni-args");
	const struct json *mac = wish_of(entry, "mac") ?: wish_of(args, "mac");
	const struct json *ips = wish_of(entry, "ips") ?: wish_of(args, "ips");
	struct json *addresses = ips ? json_add_array(request, "addresses") : NULL;

	if (mac)
		json_add_shared(request, "mac", mac);
	if (ips && !json_is_array(ips))
		add_address(addresses, ips, iface->interface->settings.ipam);
	for (size_t i = 0; i < json_length(ips); i++)
		add_address(addresses, json_at(ips, i), iface->interface->settings.ipam);
	if (!json_is_complete(request))
		return error_no_memory(error);
	return annotation_apply(&iface->interface->request, request, &iface->settings, error);
}

static int refuse_unallowed(const char *key, const char *word, struct error *error)
{
	return error_set(error, -EPERM, "%s needs the policy's podRequest to allow %s", key, word);
}

static int apply_guid(const struct json *value, struct iface_request *iface, struct error *error)
{
	struct hwaddr bytes;
	uint64_t guid = 0;

	if (!iface->interface->request.allow_guid)
		return refuse_unallowed("infiniband-guid", "guid", error);
	if (hwaddr_parse(json_text(value) ?: "", &bytes) == 0 && bytes.length == GUID_LENGTH)
		for (size_t i = 0; i < GUID_LENGTH; i++)
			guid = guid << 8 | bytes.bytes[i];
	if (guid == 0 || guid == UINT64_MAX)
		return error_set(error, -EINVAL,
				 "infiniband-guid must be such as \"02:00:00:00:00:00:00:01\"");
	iface->settings.guid = guid;
	return 0;
}

static int apply_gateways(const struct json *list, struct iface_request *iface, struct error *error)
{
	CLEANUP(addressing_clear) struct addressing wanted = { 0 };
	struct addressing *addressing = &iface->settings.addressing;

	if (!iface->interface->request.allow_default_route)
		return refuse_unallowed("default-route", "defaultRoute", error);
	for (size_t i = 0; i == 0 || i < json_length(list); i++) {
		struct route route = { .preferred = true };

		if (ip_parse(json_text(json_at(list, i)) ?: "", &route.via) < 0 ||
		    addressing_has_default(&wanted, route.via.family))
			return error_set(
				error, -EINVAL,
				"default-route must list a gateway for IPv4, for IPv6 or for each, such as [\"192.0.2.1\"]");
		route.to.ip.family = route.via.family;
		if (addressing_add_route(&wanted, &route) < 0)
			return error_no_memory(error);
	}
	addressing_drop_replaced(addressing, &wanted);
	return addressing_add_all(addressing, &wanted) < 0 ? error_no_memory(error) : 0;
}

/* Multus passes over keys that it does not know, but would have acted on these. */
static int refuse_others(const struct json *entry, struct error *error)
{
	static const char *const keys[] = { "bandwidth", "portMappings", "deviceID" };
	const struct json *args = field_of(entry, "cni-args");

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (wish_of(entry, keys[i]))
			return error_set(error, -EPERM, "vfplug has nothing like %s; remove it",
					 keys[i]);
	for (struct json_member member = { 0 }; json_is_object(args) && json_next(args, &member);)
		if (strcasecmp(member.key, "mac") != 0 && strcasecmp(member.key, "ips") != 0)
			return error_set(error, -EPERM, "cni-args can have only mac and ips");
	return 0;
}

int networks_apply(const struct json *entry, struct iface_request *iface, struct error *error)
{
	const struct json *name = wish_of(entry, "interface") ?: wish_of(entry, "interfaceRequest");
	const struct json *guid = wish_of(entry, "infiniband-guid");
	const struct json *gateways = wish_of(entry, "default-route");
	int r = refuse_others(entry, error);

	if (r == 0 && name)
		r = apply_name(name, &iface->settings, error);
	if (r == 0)
		r = apply_request(entry, iface, error);
	if (r == 0 && guid)
		r = apply_guid(guid, iface, error);
	return r == 0 && gateways ? apply_gateways(gateways, iface, error) : r;
}
