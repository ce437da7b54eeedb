/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/ipam.h"

#include <sys/socket.h>

#include "base/array.h"
#include "base/json.h"
#include "base/net.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/import.h"

#define RANGES_MAX 4096U
#define SCOPE_LINK 253

/* The built-in IPAM's settings, while they are written. */
struct builtin_draft {
	struct json *ipam;
	struct json *ranges;
	struct ip gateway; /* for the routes at hand */
};

void import_range_add(struct import *import, const char *kind, const char *name,
		      const struct source_value *spec)
{
	const struct import_range range = { .kind = kind, .name = name, .spec = *spec };

	if (import->range_count == RANGES_MAX)
		source_fail(spec, "too many address pools; the limit is %u", RANGES_MAX);
	else
		reader_has_memory(&import->reader,
				  ARRAY_APPEND(import->ranges, import->range_count, range) == 0);
}

void import_ranges_finish(struct import *import)
{
	for (size_t i = 0; i < import->range_count; i++)
		if (!import->ranges[i].used)
			source_drop(
				&import->ranges[i].spec,
				"no imported network takes addresses from this definition of %s",
				QUOTED(import->ranges[i].name));
}

static struct prefix read_prefix(const struct source_value *value, const char *text)
{
	struct prefix prefix = { 0 };

	if (prefix_parse(text ?: "", &prefix) < 0)
		source_fail(value, "this is %s; expected a subnet, such as 192.0.2.0/24",
			    QUOTED(text ?: ""));
	return prefix;
}

static struct ip take_ip(const struct source_value *map, const char *key)
{
	const struct source_value value = source_take(map, key);
	const char *text = source_text(&value);
	struct ip ip = { 0 };

	if (text && ip_parse(text, &ip) < 0)
		source_fail(&value, "this is %s; expected an IP address", QUOTED(text));
	return ip;
}

static struct json *list_of(struct json *parent, const char *key)
{
	return (struct json *)json_get(parent, key) ?: json_add_array(parent, key);
}

static struct json *add_range(struct builtin_draft *draft, const struct source_value *where,
			      const struct prefix *subnet)
{
	struct json *range = json_add_object(json_add_array(draft->ranges, NULL), NULL);
	const struct prefix network = prefix_network(subnet);

	json_add_text(range, "subnet", prefix_text(&network).text);
	if (prefix_contains(subnet, &draft->gateway))
		json_add_text(range, "gateway", ip_text(&draft->gateway).text);
	else
		source_note(
			where,
			"%s has no gateway in it, so vfplug takes its first address for one, and gives that to no pod",
			prefix_text(&network).text);
	return range;
}

/* A route that named no gateway had the network's, or else none: never the built-in default. */
static struct json *add_route(struct builtin_draft *draft, const struct prefix *to, struct ip via)
{
	struct json *route = json_add_object(list_of(draft->ipam, "routes"), NULL);
	const struct prefix network = prefix_network(to);

	json_add_text(route, "dst", prefix_text(&network).text);
	if (!via.family && draft->gateway.family == to->ip.family)
		via = draft->gateway;
	if (via.family)
		json_add_text(route, "gw", ip_text(&via).text);
	else
		json_add_u64(route, "scope", SCOPE_LINK);
	return route;
}

static void read_routes(struct builtin_draft *draft, const struct source_value *owner)
{
	static const char *const numbers[] = { "priority", "table", "mtu", "advmss" };
	const struct source_value routes = source_take(owner, "routes");

	for (size_t i = 0; i < source_length(&routes); i++) {
		const struct source_value entry = source_at(&routes, i);
		const struct prefix to = read_prefix(&entry, source_take_text(&entry, "dst"));
		struct json *route = add_route(draft, &to, take_ip(&entry, "gw"));

		for (size_t j = 0; j < ARRAY_SIZE(numbers); j++) {
			const struct source_value number = source_take(&entry, numbers[j]);

			if (source_is_set(&number))
				json_add_i64(route, numbers[j], source_number(&number));
		}
	}
}

/* Its `range` is a subnet, or FIRST-LAST/LENGTH. */
static void read_whereabouts_range(struct builtin_draft *draft, const struct source_value *entry)
{
	const struct source_value value = source_take(entry, "range");
	const struct source_value excluded = source_take(entry, "exclude");
	const char *text = source_text(&value) ?: "", *dash = strchr(text, '-');
	const struct prefix subnet = read_prefix(&value, dash ? dash + 1 : text);
	struct json *range = add_range(draft, &value, &subnet);

	json_add_text(range, "rangeStart",
		      dash ? reader_format(entry->reader, "%.*s", (int)(dash - text), text)
			   : source_take_text(entry, "range_start"));
	json_add_text(range, "rangeEnd",
		      dash ? ip_text(&subnet.ip).text : source_take_text(entry, "range_end"));
	for (size_t i = 0; i < source_length(&excluded); i++) {
		const struct source_value item = source_at(&excluded, i);
		struct prefix part = read_prefix(&item, source_text(&item));

		part = prefix_network(&part);
		if (prefix_contains(&subnet, &part.ip))
			json_add_text(list_of(range, "exclude"), NULL, prefix_text(&part).text);
		else
			source_drop(&item, "it is outside the range");
	}
}

static bool read_whereabouts(struct builtin_draft *draft, const struct source_value *ipam)
{
	const struct source_value range = source_take(ipam, "range");
	const struct source_value more = source_take(ipam, "ipRanges");
	const struct source_value fixed = source_take(ipam, "addresses");

	if (source_is_set(&fixed) || (!source_is_set(&range) && !source_is_set(&more))) {
		source_note(ipam,
			    "whereabouts must stay, since this has fixed addresses or no range");
		return false;
	}
	draft->gateway = take_ip(ipam, "gateway");
	if (source_is_set(&range))
		read_whereabouts_range(draft, ipam);
	for (size_t i = 0; i < source_length(&more); i++) {
		const struct source_value entry = source_at(&more, i);

		read_whereabouts_range(draft, &entry);
	}
	read_routes(draft, ipam);
	json_add_text(draft->ipam, "space", source_take_text(ipam, "network_name"));
	return true;
}

static void read_ip_pool(struct builtin_draft *draft, const struct source_value *spec)
{
	const struct source_value value = source_take(spec, "subnet");
	const struct source_value excluded = source_take(spec, "exclusions");
	const struct source_value block = source_take(spec, "perNodeBlockSize");
	const struct source_value nodes = source_take(spec, "nodeSelector");
	const struct prefix subnet = read_prefix(&value, source_text(&value));
	struct json *range;

	draft->gateway = take_ip(spec, "gateway");
	range = add_range(draft, &value, &subnet);
	for (size_t i = 0; i < source_length(&excluded); i++) {
		const struct source_value item = source_at(&excluded, i);
		const char *first = source_need_text(&item, "startIP");

		json_add_text(list_of(range, "exclude"), NULL,
			      reader_format(spec->reader, "%s-%s", first,
					    source_need_text(&item, "endIP")));
	}
	read_routes(draft, spec);
	if (source_take_bool(spec, "defaultGateway"))
		add_route(draft, &(struct prefix){ .ip.family = subnet.ip.family }, draft->gateway);
	source_drop(&block, "a node claims addresses as it needs them");
	source_drop(&nodes, "any node that has the network's pool takes addresses");
}

/* The last definition counts, as it does for kubectl apply. */
static struct import_range *find_range(const struct import *import, const char *kind,
				       const char *name, size_t length)
{
	for (size_t i = import->range_count; i-- > 0;) {
		struct import_range *range = &import->ranges[i];

		if (strcasecmp(range->kind, kind) == 0 && strlen(range->name) == length &&
		    strncmp(range->name, name, length) == 0)
			return range;
	}
	return NULL;
}

static bool read_nv_ipam(struct import *import, struct builtin_draft *draft,
			 const struct source_value *ipam, const char *cni_name)
{
	const char *names = source_take_text(ipam, "poolName") ?: cni_name;
	const char *kind = source_take_text(ipam, "poolType") ?: "IPPool";
	const char *comma = strchr(names, ',');
	struct import_range *ranges[] = {
		find_range(import, kind, names, strcspn(names, ",")),
		comma ? find_range(import, kind, comma + 1, strlen(comma + 1)) : NULL
	};
	const size_t count = comma ? 2 : 1;
	const char *problem = NULL;

	for (size_t i = 0; i < count; i++)
		if (!ranges[i])
			problem = "no file defines its pool";
		else if (!text_equal(ranges[i]->kind, "IPPool") ||
			 source_take(&ranges[i]->spec, "perNodeExclusions").node)
			problem = "its pool has a subnet or exclusions for each node";
	for (size_t i = 0; i < count; i++) {
		if (!ranges[i])
			continue;
		ranges[i]->used = true;
		if (problem)
			source_drop(&ranges[i]->spec, "it stays with nv-ipam");
		else
			read_ip_pool(draft, &ranges[i]->spec);
	}
	if (problem)
		source_note(ipam, "nv-ipam must stay, since %s", problem);
	return !problem;
}

static void keep_plugin(const struct source_value *ipam, const char *type, struct json *interface)
{
	const struct source_value folder = source_take(ipam, "dataDir");

	if (text_equal(type, "host-local") &&
	    !text_after(source_text(&folder) ?: "", "/var/lib/cni/"))
		source_drop(&folder,
			    "the daemon may write only below /var/lib/cni, so the leases go there");
	source_copy(ipam, interface, "ipam");
}

void import_ipam(struct import *import, const struct source_value *ipam, const char *cni_name,
		 struct json *interface)
{
	CLEANUP(json_free) struct json *builtin = json_new_object();
	struct builtin_draft draft = { .ipam = builtin };
	const char *type = source_take_text(ipam, "type");

	if (!type) {
		source_drop(ipam, "without a type, it gave no address");
		return;
	}
	json_add_text(builtin, "type", "vfplug");
	draft.ranges = json_add_array(builtin, "ranges");
	if ((text_equal(type, "whereabouts") && read_whereabouts(&draft, ipam)) ||
	    (text_equal(type, "nv-ipam") && read_nv_ipam(import, &draft, ipam, cni_name))) {
		json_add_bool(builtin, "probe", true);
		json_add(interface, "ipam", TAKE_PTR(builtin));
		import->shares_addresses = true;
		source_note(
			ipam,
			"the built-in IPAM replaces %s, and neither knows the other's addresses; while both run, give each a part of the range",
			type);
		source_leave_rest(ipam, "the built-in IPAM has no such setting");
	} else {
		keep_plugin(ipam, type, interface);
	}
	json_add_text(interface, "network", cni_name);
}
