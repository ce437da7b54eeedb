/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/builtin.h"

#include <sys/socket.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "ipam/cni_result.h"

#define RANGES_MAX 16U
#define SUBNETS_MAX 64U
#define HOLES_MAX 1024U
#define SPARE_MAX 1024U

#define SUBNET_KEYS "subnet, rangeStart, rangeEnd, gateway, exclude"
#define TOP_KEYS "type, ranges, routes, space, blockSize, spare, reclaimAfter, probe, " SUBNET_KEYS
#define ROUTE_KEYS "dst, gw, priority, table, scope, mtu, advmss"

struct reader {
	struct builtin *builtin;
	struct span *holes;
	size_t hole_count;
	struct error *error;
};

static void reader_clear(struct reader *reader)
{
	free(reader->holes);
}

#define BLAME(reader, text, ...)                      \
	(TEXT_COPY((reader)->builtin->culprit, text), \
	 error_set((reader)->error, -EINVAL, __VA_ARGS__))

static int refuse(const struct reader *reader, const char *key, const struct json *value,
		  const char *expected)
{
	CLEANUP(buffer_clear) struct buffer shown = { 0 };
	const char *text = json_text(value);

	if (!text)
		return BLAME(reader, key, "%s is not %s", key, expected);
	text_add_printable(&shown, text);
	return BLAME(reader, text, "%s cannot be \"%.80s\"; expected %s", key, buffer_text(&shown),
		     expected);
}

static bool is_listed(const char *list, const char *key)
{
	const size_t length = strlen(key);

	for (; *list; list += strcspn(list, ","), list += strspn(list, ", "))
		if (strcspn(list, ",") == length && strncmp(list, key, length) == 0)
			return true;
	return false;
}

static int check_keys(const struct reader *reader, const struct json *object, const char *what,
		      const char *keys)
{
	CLEANUP(buffer_clear) struct buffer shown = { 0 };

	for (struct json_member member = { 0 };
	     json_is_object(object) && json_next(object, &member);)
		if (!is_listed(keys, member.key)) {
			text_add_printable(&shown, member.key);
			return BLAME(reader, member.key,
				     "unknown key \"%.80s\" in %s; expected one of %s",
				     buffer_text(&shown), what, keys);
		}
	return 0;
}

static int add_hole(struct reader *reader, struct span hole)
{
	if (reader->hole_count >= HOLES_MAX + 3 * SUBNETS_MAX)
		return BLAME(reader, "exclude", "exclude has more than %u entries", HOLES_MAX);
	return ARRAY_APPEND(reader->holes, reader->hole_count, hole) < 0
		       ? error_no_memory(reader->error)
		       : 0;
}

static bool parse_span(const char *text, struct span *ret)
{
	struct prefix prefix;
	char copy[128], *dash;

	if (!text || !TEXT_COPY(copy, text))
		return false;
	if (prefix_parse(text, &prefix) == 0) {
		*ret = span_of_prefix(&prefix);
		return true;
	}
	dash = strchr(copy, '-');
	if (dash)
		*dash = '\0';
	return ip_parse(copy, &ret->first) == 0 &&
	       ip_parse(dash ? dash + 1 : copy, &ret->last) == 0 &&
	       ret->first.family == ret->last.family && ip_order(&ret->first, &ret->last) <= 0;
}

static bool touches_a_subnet(const struct builtin *builtin, const struct span *span)
{
	for (size_t i = 0; i < builtin->subnet_count; i++) {
		const struct span whole = span_of_prefix(&builtin->subnets[i].prefix);

		if (spans_overlap(&whole, span))
			return true;
	}
	return false;
}

static int read_exclusions(struct reader *reader, const struct json *object)
{
	const struct json *list = json_get(object, "exclude");
	int r = 0;

	if (list && !json_is_array(list))
		return refuse(reader, "exclude", list, "a list, such as [192.0.2.0/28]");
	for (size_t i = 0; r == 0 && i < json_length(list); i++) {
		struct span hole;

		if (!parse_span(json_text(json_at(list, i)), &hole))
			return refuse(reader, "exclude", json_at(list, i),
				      "an address, a subnet or FIRST-LAST");
		/* With a typing mistake, the address that was meant would be given away. */
		if (!touches_a_subnet(reader->builtin, &hole))
			return refuse(reader, "exclude", json_at(list, i),
				      "addresses of a subnet in ranges");
		r = add_hole(reader, hole);
	}
	return r;
}

/* Leaves the address as it is if the key is not there. */
static int read_bound(const struct reader *reader, const struct json *object, const char *key,
		      const struct prefix *subnet, struct ip *ip)
{
	const struct json *value = json_get(object, key);
	const char *text = json_text(value);
	char expected[128];

	if (!value || (text && ip_parse(text, ip) == 0 && prefix_contains(subnet, ip)))
		return 0;
	TEXT_FORMAT(expected, "an address in %s", prefix_text(subnet).text);
	return refuse(reader, key, value, expected);
}

static int check_against_earlier(const struct reader *reader, const struct builtin_subnet *subnet,
				 const char *text)
{
	const struct builtin *builtin = reader->builtin;

	for (size_t i = 0; i < builtin->subnet_count; i++) {
		const struct builtin_subnet *earlier = &builtin->subnets[i];

		if (spans_overlap(&earlier->span, &subnet->span))
			return BLAME(reader, text, "the range in %s overlaps an earlier one, in %s",
				     text, prefix_text(&earlier->prefix).text);
		if (earlier->range == subnet->range &&
		    earlier->prefix.ip.family != subnet->prefix.ip.family)
			return BLAME(
				reader, text,
				"one list of ranges gives one address, so it cannot mix IPv4 and IPv6; for both, write ranges: [[{subnet: A}], [{subnet: B}]]");
	}
	if (builtin->subnet_count == SUBNETS_MAX)
		return BLAME(reader, text, "ipam has more than %u subnets", SUBNETS_MAX);
	return 0;
}

/* A link-local address may be on any number of links, so its use is not followed. */
static int check_against_special(const struct reader *reader, const struct span *span,
				 const char *text)
{
	static const struct {
		const char *prefix, *kind;
	} specials[] = {
		{ "127.0.0.0/8", "loopback" },	    { "::1/128", "loopback" },
		{ "169.254.0.0/16", "link-local" }, { "fe80::/10", "link-local" },
		{ "224.0.0.0/4", "multicast" },	    { "ff00::/8", "multicast" },
	};
	struct span special;

	for (size_t i = 0; i < ARRAY_SIZE(specials); i++)
		if (parse_span(specials[i].prefix, &special) && spans_overlap(&special, span))
			return BLAME(
				reader, text,
				"the subnet %s has %s addresses, which the built-in IPAM does not give; expected one outside %s",
				text, specials[i].kind, specials[i].prefix);
	return 0;
}

/* As with host-local, the gateway is the subnet's first address unless one is written. */
static int read_subnet(struct reader *reader, const struct json *object)
{
	struct builtin *builtin = reader->builtin;
	struct builtin_subnet subnet = { .range = builtin->range_count - 1 };
	const struct json *gateway = json_get(object, "gateway");
	const char *text = json_get_text(object, "subnet");
	struct span whole;
	int r;

	if (!json_get(object, "subnet"))
		return BLAME(reader, "ranges",
			     "subnet is missing in a range; expected one such as 192.0.2.0/24");
	if (!text || prefix_parse(text, &subnet.prefix) < 0)
		return refuse(reader, "subnet", json_get(object, "subnet"),
			      "a subnet, such as 192.0.2.0/24");
	whole = subnet.span = span_of_prefix(&subnet.prefix);
	if (!ip_equal(&whole.first, &subnet.prefix.ip))
		return BLAME(reader, text, "the subnet %s has host bits set; expected %s/%u", text,
			     ip_text(&whole.first).text, subnet.prefix.length);
	subnet.gateway = ip_plus(&whole.first, 1);
	if (gateway && (!json_text(gateway) || ip_parse(json_text(gateway), &subnet.gateway) < 0 ||
			subnet.gateway.family != whole.first.family))
		return refuse(reader, "gateway", gateway, "an address of the subnet's family");
	r = read_bound(reader, object, "rangeStart", &subnet.prefix, &subnet.span.first)
		    ?: read_bound(reader, object, "rangeEnd", &subnet.prefix, &subnet.span.last);
	if (r < 0)
		return r;
	if (ip_order(&subnet.span.first, &subnet.span.last) > 0)
		return refuse(reader, "rangeEnd", json_get(object, "rangeEnd"),
			      "an address that is not before rangeStart");
	r = check_against_special(reader, &subnet.span, text)
		    ?: check_against_earlier(reader, &subnet, text)
		    ?: add_hole(reader, (struct span){ whole.first, whole.first })
		    ?: add_hole(reader, (struct span){ subnet.gateway, subnet.gateway });
	if (r == 0 && whole.last.family == AF_INET)
		r = add_hole(reader, (struct span){ whole.last, whole.last });
	if (r == 0 && ARRAY_APPEND(builtin->subnets, builtin->subnet_count, subnet) < 0)
		return error_no_memory(reader->error);
	return r;
}

static int begin_range(const struct reader *reader)
{
	struct builtin *builtin = reader->builtin;

	if (builtin->range_count == RANGES_MAX)
		return BLAME(reader, "ranges", "ranges has more than %u lists", RANGES_MAX);
	return ARRAY_ADD(builtin->ranges, builtin->range_count) ? 0
								: error_no_memory(reader->error);
}

static int refuse_shape(const struct reader *reader)
{
	return BLAME(
		reader, "ranges",
		"ranges must be a list of lists, each of which gives one address, such as [[{subnet: 192.0.2.0/24}]]");
}

static int read_list(struct reader *reader, const struct json *list)
{
	int r = json_length(list) > 0 ? begin_range(reader) : refuse_shape(reader);

	for (size_t i = 0; r == 0 && i < json_length(list); i++) {
		const struct json *object = json_at(list, i);

		if (!json_is_object(object))
			return refuse_shape(reader);
		r = check_keys(reader, object, "a range", SUBNET_KEYS)
			    ?: read_subnet(reader, object) ?: read_exclusions(reader, object);
	}
	return r;
}

static int read_ranges(struct reader *reader, const struct json *json)
{
	static const char *const beside_subnet[] = { "rangeStart", "rangeEnd", "gateway" };
	const struct json *lists = json_get(json, "ranges");
	int r = 0;

	if (json_get(json, "subnet"))
		r = begin_range(reader) ?: read_subnet(reader, json);
	else
		for (size_t i = 0; i < ARRAY_SIZE(beside_subnet); i++)
			if (json_get(json, beside_subnet[i]))
				return BLAME(reader, beside_subnet[i],
					     "%s belongs beside a subnet; move it into its range",
					     beside_subnet[i]);
	if (r == 0 && json_length(lists) == 0 && (lists || reader->builtin->range_count == 0))
		return refuse_shape(reader);
	for (size_t i = 0; r == 0 && i < json_length(lists); i++)
		r = read_list(reader, json_at(lists, i));
	return r ?: read_exclusions(reader, json);
}

static void extend_name(struct range *range, const struct builtin_subnet *subnet)
{
	const struct span whole = span_of_prefix(&subnet->prefix);
	const size_t length = strlen(range->name);
	const char *comma = length ? "," : "";

	if (ip_equal(&whole.first, &subnet->span.first) &&
	    ip_equal(&whole.last, &subnet->span.last))
		text_format(range->name + length, sizeof(range->name) - length, "%s%s", comma,
			    prefix_text(&subnet->prefix).text);
	else
		text_format(range->name + length, sizeof(range->name) - length, "%s%s-%s", comma,
			    ip_text(&subnet->span.first).text, ip_text(&subnet->span.last).text);
}

static int fill_ranges(const struct reader *reader)
{
	const struct builtin *builtin = reader->builtin;

	for (size_t i = 0; i < builtin->subnet_count; i++) {
		const struct builtin_subnet *subnet = &builtin->subnets[i];
		struct range *range = &builtin->ranges[subnet->range];

		extend_name(range, subnet);
		if (range_add(range, subnet->span, reader->holes, reader->hole_count) < 0)
			return error_no_memory(reader->error);
	}
	for (size_t i = 0; i < builtin->range_count; i++)
		if (builtin->ranges[i].size == 0)
			return BLAME(
				reader, builtin->ranges[i].name,
				"the range %s has no address left beside its network, broadcast, gateway and excluded addresses",
				builtin->ranges[i].name);
	return 0;
}

static bool parse_duration(const char *text, uint64_t *ret_usec)
{
	char digits[16];
	uint64_t number;
	size_t length;
	unsigned seconds;

	if (!text || !text[0] || !TEXT_COPY(digits, text))
		return false;
	length = strlen(digits) - 1;
	seconds = text[length] == 'h' ? 3600 : text[length] == 'm' ? 60 : text[length] == 's';
	digits[length] = '\0';
	if (text_to_u64(digits, 10, 1000000, &number) < 0)
		return false;
	*ret_usec = number * seconds * USEC_PER_SEC;
	return *ret_usec > 0;
}

bool builtin_space_is_valid(const char *name)
{
	const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");

	return length > 0 && length < ADDRESS_SPACE_SIZE && !name[length] && name[0] != '-' &&
	       name[length - 1] != '-';
}

static int read_options(const struct reader *reader, const struct json *json)
{
	struct builtin *own = reader->builtin;
	const struct json *value = json_get(json, "space");

	if (value && (json_to_chars(value, own->space, sizeof(own->space)) < 0 ||
		      !builtin_space_is_valid(own->space)))
		return refuse(reader, "space", value,
			      "a name of up to 63 lower-case letters, digits and inner dashes");
	value = json_get(json, "blockSize");
	if (value && (json_to_u32(value, &own->block_size) < 0 || own->block_size > CHUNK_SIZE ||
		      chunk_count(own->block_size) != 1))
		return refuse(reader, "blockSize", value, "1, 2, 4, 8, 16, 32 or 64");
	value = json_get(json, "spare");
	if (value && (json_to_u32(value, &own->spare) < 0 || own->spare > SPARE_MAX))
		return refuse(reader, "spare", value, "a number of addresses from 0 to 1024");
	value = json_get(json, "reclaimAfter");
	if (value && !parse_duration(json_text(value), &own->reclaim_usec))
		return refuse(reader, "reclaimAfter", value, "a time such as 90s, 10m or 2h");
	value = json_get(json, "probe");
	if (value && !json_is_bool(value))
		return refuse(reader, "probe", value, "true or false");
	if (value)
		own->probe = json_is_true(value) ? PROBE_ALWAYS : PROBE_NEVER;
	return 0;
}

static int read_routes(const struct reader *reader, const struct json *json)
{
	const struct json *routes = json_get(json, "routes");
	int r = 0;

	for (size_t i = 0; r == 0 && i < json_length(routes); i++)
		r = check_keys(reader, json_at(routes, i), "a route of ipam", ROUTE_KEYS);
	if (r < 0)
		return r;
	r = cni_result_routes(json, &reader->builtin->routes, reader->error);
	if (r != -EBADMSG)
		return r;
	TEXT_COPY(reader->builtin->culprit, "routes");
	return error_prefix(reader->error, -EINVAL, "the routes of ipam are wrong");
}

int builtin_parse(const char *text, struct builtin *builtin, struct error *error)
{
	CLEANUP(reader_clear) struct reader reader = { .builtin = builtin, .error = error };
	CLEANUP(json_free) struct json *json = NULL;

	*builtin = (struct builtin){ .space = "default",
				     .spare = BUILTIN_SPARE_AUTO,
				     .reclaim_usec = BUILTIN_RECLAIM_USEC };
	return json_parse(text, strlen(text), &json, error)
		       ?: check_keys(&reader, json, "ipam", TOP_KEYS)
		       ?: read_ranges(&reader, json)
		       ?: fill_ranges(&reader) ?: read_options(&reader, json) ?: read_routes(&reader, json);
}

void builtin_clear(struct builtin *builtin)
{
	for (size_t i = 0; i < builtin->range_count; i++)
		range_clear(&builtin->ranges[i]);
	free(builtin->ranges);
	free(builtin->subnets);
	addressing_clear(&builtin->routes);
	*builtin = (struct builtin){ 0 };
}

struct address builtin_address(const struct builtin *builtin, const struct ip *ip)
{
	const struct builtin_subnet *subnet = builtin->subnets;

	while (!spans_overlap(&subnet->span, &(struct span){ *ip, *ip }))
		subnet++;
	return (struct address){ { *ip, subnet->prefix.length }, subnet->gateway };
}
