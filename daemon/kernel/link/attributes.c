/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/attributes.h"

#include <linux/if.h>
#include <linux/rtnetlink.h>

#include "base/error.h"
#include "base/json.h"
#include "base/net.h"
#include "base/text.h"
#include "kernel/link/ethtool_netlink.h"
#include "kernel/link/features.h"
#include "kernel/link/ipoib.h"
#include "kernel/link/link_message.h"
#include "kernel/link/tunables.h"
#include "kernel/netlink/message.h"
#include "kernel/link/link.h"

#define LINK_TYPE_MAX LINK_GRO_IPV4_MAX_SIZE

enum field_kind {
	FIELD_U32,
	FIELD_U8,
	FIELD_FLAG,
	FIELD_REASONS, /* a nest, which is left out while it has no bit set */
};

/* In the order of restoring: protodown cannot be cleared while it has reasons, and a GSO or GRO
 * size also sets its IPv4 variant. */
static const struct field {
	const char *key;
	enum field_kind kind;
	uint32_t id; /* IFLA_* or IFF_* */
} fields[] = {
	{ "mtu", FIELD_U32, IFLA_MTU },
	{ "tx_queue_length", FIELD_U32, IFLA_TXQLEN },
	{ "group", FIELD_U32, IFLA_GROUP },
	{ "link_mode", FIELD_U8, IFLA_LINKMODE },
	{ "protodown_reasons", FIELD_REASONS, IFLA_PROTO_DOWN_REASON },
	{ "protodown", FIELD_U8, IFLA_PROTO_DOWN },
	{ "gso_max_size", FIELD_U32, IFLA_GSO_MAX_SIZE },
	{ "gso_ipv4_max_size", FIELD_U32, LINK_GSO_IPV4_MAX_SIZE },
	{ "gso_max_segs", FIELD_U32, IFLA_GSO_MAX_SEGS },
	{ "gro_max_size", FIELD_U32, IFLA_GRO_MAX_SIZE },
	{ "gro_ipv4_max_size", FIELD_U32, LINK_GRO_IPV4_MAX_SIZE },
	{ "promisc", FIELD_FLAG, IFF_PROMISC },
	{ "allmulti", FIELD_FLAG, IFF_ALLMULTI },
	{ "noarp", FIELD_FLAG, IFF_NOARP },
	{ "multicast", FIELD_FLAG, IFF_MULTICAST },
	{ "debug", FIELD_FLAG, IFF_DEBUG },
	{ "dynamic", FIELD_FLAG, IFF_DYNAMIC },
	{ "notrailers", FIELD_FLAG, IFF_NOTRAILERS },
	{ "portsel", FIELD_FLAG, IFF_PORTSEL },
	{ "automedia", FIELD_FLAG, IFF_AUTOMEDIA },
};

#define FIELD_COUNT ARRAY_SIZE(fields)

struct attributes {
	bool present[FIELD_COUNT];
	uint32_t value[FIELD_COUNT];
	char alias[IFALIASZ];
	struct hwaddr broadcast;
	struct features features;
	struct tunable_values tunables; /* none in a lease of an older release */
	/* Not stored. */
	uint16_t type;
	uint16_t partition_key; /* of IPoIB; 0: not reported */
};

void attributes_free(struct attributes **attributes)
{
	if (*attributes)
		features_clear(&(*attributes)->features);
	pointer_free(attributes);
}

/* Returns whether the kernel reports the field. */
static int parse_field(const struct field *field, struct nlattr *const *table, uint32_t flags,
		       uint32_t *value)
{
	const struct nlattr *attribute;

	if (field->kind == FIELD_FLAG) {
		*value = (flags & field->id) != 0;
		return 1;
	}
	attribute = table[field->id];
	if (field->kind == FIELD_REASONS)
		attribute = netlink_nested(attribute, IFLA_PROTO_DOWN_REASON_VALUE);
	if (!attribute)
		return field->kind == FIELD_REASONS;
	if ((size_t)nla_len(attribute) < (field->kind == FIELD_U8 ? 1 : sizeof(uint32_t)))
		return -EBADMSG;
	*value = field->kind == FIELD_U8 ? nla_get_u8(attribute) : nla_get_u32(attribute);
	return 1;
}

static uint16_t parse_partition_key(const struct nlattr *info)
{
	const struct nlattr *kind = netlink_nested(info, IFLA_INFO_KIND);
	uint16_t key = 0;

	if (kind && nla_memcmp(kind, "ipoib", sizeof("ipoib")) == 0)
		(void)netlink_get(
			netlink_nested(netlink_nested(info, IFLA_INFO_DATA), IFLA_IPOIB_PKEY), &key,
			sizeof(key));
	return key;
}

int attributes_parse(const struct nlmsghdr *message, struct attributes **ret)
{
	CLEANUP(attributes_free) struct attributes *attributes = calloc(1, sizeof(*attributes));
	const struct ifinfomsg *header = link_reply_header(message);
	struct nlattr *table[LINK_TYPE_MAX + 1];

	if (!attributes)
		return -ENOMEM;
	if (!header ||
	    nlmsg_parse((struct nlmsghdr *)message, sizeof(*header), table, LINK_TYPE_MAX, NULL) <
		    0 ||
	    !netlink_get_text(table[IFLA_IFALIAS], attributes->alias, IFALIASZ) ||
	    !netlink_get_hwaddr(table[IFLA_BROADCAST], &attributes->broadcast))
		return -EBADMSG;
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		const int r =
			parse_field(&fields[i], table, header->ifi_flags, &attributes->value[i]);

		if (r < 0)
			return r;
		attributes->present[i] = r;
	}
	attributes->type = header->ifi_type;
	attributes->partition_key = parse_partition_key(table[IFLA_LINKINFO]);
	*ret = TAKE_PTR(attributes);
	return 0;
}

static int keep_attributes(struct nlmsghdr *message, void *userdata)
{
	struct attributes *fresh;
	const int r = attributes_parse(message, &fresh);

	if (r < 0)
		return r;
	attributes_free(userdata);
	*(struct attributes **)userdata = fresh;
	return 0;
}

/* Replaces what is there with the link's current attributes, without ethtool's. */
static int refresh(struct netlink *netlink, int ifindex, struct attributes **attributes,
		   struct error *error)
{
	int r;

	if (ifindex <= 0)
		return error_errno(error, -ENODEV, "cannot read link %d", ifindex);
	r = netlink_send(netlink, link_query(0, ifindex, 0), keep_attributes, attributes, error);
	if (r >= 0 && !*attributes)
		r = error_set(error, -EBADMSG, "the kernel sent no reply");
	return r < 0 ? error_prefix(error, r, "cannot read link %d", ifindex) : 0;
}

int attributes_read(struct netlink *netlink, int ifindex, struct attributes **ret,
		    struct error *error)
{
	CLEANUP(attributes_free) struct attributes *attributes = NULL;
	CLEANUP(ethtool_close) struct ethtool ethtool = { 0 };
	int r = refresh(netlink, ifindex, &attributes, error);

	if (r >= 0)
		r = ethtool_open(netlink, ifindex, &ethtool, error);
	if (r >= 0 && ethtool.family)
		r = features_read(&ethtool, &attributes->features, error);
	if (r >= 0)
		r = tunables_read(&ethtool, &attributes->tunables, error);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(attributes);
	return 0;
}

static bool field_differs(const struct attributes *a, const struct attributes *b, size_t index)
{
	return a->present[index] && b->present[index] && a->value[index] != b->value[index];
}

static bool field_is_wrong(const struct attributes *was, const struct attributes *now, size_t index)
{
	if (fields[index].kind == FIELD_U32 && fields[index].id == IFLA_MTU &&
	    ipoib_has_lowered_mtu(now->type, now->value[index], was->value[index]))
		return false;
	return field_differs(was, now, index);
}

static struct hwaddr right_broadcast(const struct attributes *was, const struct attributes *now)
{
	return ipoib_broadcast_now(&was->broadcast, &now->broadcast, now->partition_key);
}

static struct nl_msg *field_request(int ifindex, const struct field *field, uint32_t value)
{
	const uint32_t flag = field->kind == FIELD_FLAG ? field->id : 0;
	const struct ifinfomsg header = { .ifi_index = ifindex,
					  .ifi_flags = value ? flag : 0,
					  .ifi_change = flag };
	struct nl_msg *message = netlink_message(RTM_SETLINK, 0, &header, sizeof(header));

	if (field->kind == FIELD_U32) {
		netlink_put_u32(&message, field->id, value);
	} else if (field->kind == FIELD_U8) {
		netlink_put(&message, field->id, &(uint8_t){ value }, sizeof(uint8_t));
	} else if (field->kind == FIELD_REASONS) {
		struct nlattr *nest = netlink_nest_start(&message, field->id | NLA_F_NESTED);

		netlink_put_u32(&message, IFLA_PROTO_DOWN_REASON_MASK, UINT32_MAX);
		netlink_put_u32(&message, IFLA_PROTO_DOWN_REASON_VALUE, value);
		netlink_nest_end(&message, nest);
	}
	return message;
}

static int write_field(struct netlink *netlink, int ifindex, const struct field *field,
		       uint32_t value, struct error *error)
{
	const int r =
		link_ask_driver(netlink, ifindex, field_request(ifindex, field, value), error);

	return r < 0 ? error_prefix(error, r, "cannot restore %s to %u", field->key, value) : 0;
}

static int write_bytes(struct netlink *netlink, int ifindex, const char *key, int type,
		       const void *bytes, size_t size, struct error *error)
{
	const int r = link_set_attribute(netlink, ifindex, type, bytes, size, error);

	return r < 0 ? error_prefix(error, r, "cannot restore the %s", key) : 0;
}

/* Keeps the first failure, and closes the error to later ones. */
static void keep_first(int r, int *first, struct error **error)
{
	if (r < 0 && *first == 0) {
		*first = r;
		*error = NULL;
	}
}

int attributes_restore(struct netlink *netlink, int ifindex, const struct attributes *attributes,
		       struct error *error)
{
	CLEANUP(attributes_free) struct attributes *now = NULL;
	CLEANUP(ethtool_close) struct ethtool ethtool = { 0 };
	struct hwaddr broadcast;
	int first = 0;
	int r = refresh(netlink, ifindex, &now, error);

	if (r >= 0)
		r = ethtool_open(netlink, ifindex, &ethtool, error);
	if (r < 0)
		return r;
	/* Features go first as well as last: some limit the MTU, and the MTU limits others. */
	(void)features_restore(&ethtool, &attributes->features, NULL);

	for (size_t i = 0; i < FIELD_COUNT; i++) {
		if (!field_differs(attributes, now, i))
			continue;
		r = write_field(netlink, ifindex, &fields[i], attributes->value[i], error);
		if (r >= 0)
			r = refresh(netlink, ifindex, &now, error);
		keep_first(r, &first, &error);
	}
	if (!text_equal(attributes->alias, now->alias)) {
		r = write_bytes(netlink, ifindex, "alias", IFLA_IFALIAS, attributes->alias,
				strlen(attributes->alias), error);
		keep_first(r, &first, &error);
	}
	broadcast = right_broadcast(attributes, now);
	if (!hwaddr_equal(&broadcast, &now->broadcast)) {
		r = write_bytes(netlink, ifindex, "broadcast address", IFLA_BROADCAST,
				broadcast.bytes, broadcast.length, error);
		keep_first(r, &first, &error);
	}
	keep_first(features_restore(&ethtool, &attributes->features, error), &first, &error);
	r = tunables_restore(&ethtool, &attributes->tunables, error);
	return first < 0 ? first : r;
}

int attributes_verify(struct netlink *netlink, int ifindex, const struct attributes *attributes,
		      struct error *error)
{
	CLEANUP(attributes_free) struct attributes *now = NULL;
	const int r = attributes_read(netlink, ifindex, &now, error);
	struct hwaddr broadcast;

	if (r < 0)
		return r;
	for (size_t i = 0; i < FIELD_COUNT; i++)
		if (field_is_wrong(attributes, now, i))
			return error_set(error, -EUCLEAN, "%s is %u, and was %u", fields[i].key,
					 now->value[i], attributes->value[i]);
	if (!text_equal(attributes->alias, now->alias))
		return error_set(error, -EUCLEAN, "alias is \"%s\", and was \"%s\"", now->alias,
				 attributes->alias);
	broadcast = right_broadcast(attributes, now);
	if (!hwaddr_equal(&broadcast, &now->broadcast))
		return error_set(error, -EUCLEAN, "broadcast is %s, and was %s",
				 hwaddr_text(&now->broadcast).text, hwaddr_text(&broadcast).text);
	return features_compare(&attributes->features, &now->features, error)
		       ?: tunables_compare(&attributes->tunables, &now->tunables, error);
}

/* A kernel passes over an attribute that it does not know, and then does not report it either. */
int attributes_tune_sizes(struct netlink *netlink, int ifindex, const struct tunable_values *values,
			  struct error *error)
{
	CLEANUP(attributes_free) struct attributes *now = NULL;
	int r = refresh(netlink, ifindex, &now, error);

	for (size_t i = 0; r >= 0 && i < FIELD_COUNT; i++) {
		const size_t index = tunable_find(TUNE_LINK, fields[i].id);

		if (fields[i].kind != FIELD_U32 || index == TUNABLE_COUNT ||
		    !values->present[index])
			continue;
		if (!now->present[i])
			return error_set(error, -EOPNOTSUPP, "this kernel has no %s",
					 tunables[index].key);
		r = link_ask_driver(netlink, ifindex,
				    field_request(ifindex, &fields[i], values->value[index]),
				    error);
		if (r < 0)
			error_prefix(error, r, "cannot set %s to %u", tunables[index].key,
				     values->value[index]);
	}
	return r;
}

int attributes_tune(struct netlink *netlink, int ifindex, const struct tuning *tuning,
		    struct tunable_values *ret, struct error *error)
{
	CLEANUP(ethtool_close) struct ethtool ethtool = { 0 };
	int r = ethtool_open(netlink, ifindex, &ethtool, error);

	if (r == 0)
		r = features_tune(&ethtool, &tuning->features, error);
	if (r == 0)
		r = tunables_tune(&ethtool, &tuning->numbers, error);
	if (r == 0)
		r = attributes_tune_sizes(netlink, ifindex, &tuning->numbers, error);
	return r < 0 ? r : tunables_read(&ethtool, ret, error);
}

/* An alias is any bytes. One that JSON cannot hold as text is stored as an array of them. */
static void alias_to_json(const char *alias, struct json *object)
{
	const char *rest = alias;
	struct json *bytes;

	while (*rest && text_utf8_length(rest) > 0)
		rest += text_utf8_length(rest);
	if (!*rest) {
		json_add_text(object, "alias", alias);
		return;
	}
	bytes = json_add_array(object, "alias");
	for (; *alias; alias++)
		json_add_u64(bytes, NULL, (uint8_t)*alias);
}

static int alias_from_json(const struct json *json, char *alias)
{
	if (!json_is_array(json))
		return json_to_chars(json, alias, IFALIASZ);
	if (json_length(json) >= IFALIASZ)
		return -EINVAL;
	for (size_t i = 0; i < json_length(json); i++) {
		uint64_t byte;

		if (json_to_u64(json_at(json, i), UINT8_MAX, &byte) < 0 || byte == 0)
			return -EINVAL;
		alias[i] = (char)byte;
	}
	return 0;
}

void attributes_to_json(const struct attributes *attributes, struct json *object)
{
	for (size_t i = 0; i < FIELD_COUNT; i++)
		if (attributes->present[i])
			json_add_u64(object, fields[i].key, attributes->value[i]);
	alias_to_json(attributes->alias, object);
	json_add_text(object, "broadcast", hwaddr_text(&attributes->broadcast).text);
	features_to_json(&attributes->features, json_add_object(object, "features"));
	tunable_values_to_json(&attributes->tunables, object);
}

static int fields_from_json(const struct json *object, struct attributes *attributes)
{
	static const uint32_t limits[] = {
		[FIELD_U32] = UINT32_MAX,
		[FIELD_U8] = UINT8_MAX,
		[FIELD_FLAG] = 1,
		[FIELD_REASONS] = UINT32_MAX,
	};

	for (size_t i = 0; i < FIELD_COUNT; i++) {
		const struct json *json = json_get(object, fields[i].key);
		uint64_t value = 0;

		if (json && json_to_u64(json, limits[fields[i].kind], &value) < 0)
			return -EINVAL;
		attributes->present[i] = json;
		attributes->value[i] = value;
	}
	return 0;
}

int attributes_from_json(const struct json *object, struct attributes **ret)
{
	CLEANUP(attributes_free) struct attributes *attributes = calloc(1, sizeof(*attributes));
	const char *broadcast = json_get_text(object, "broadcast");
	int r;

	if (!attributes)
		return -ENOMEM;
	if (!broadcast || hwaddr_parse(broadcast, &attributes->broadcast) < 0 ||
	    alias_from_json(json_get(object, "alias"), attributes->alias) < 0 ||
	    fields_from_json(object, attributes) < 0 ||
	    tunable_values_from_json(object, &attributes->tunables) < 0)
		return -EINVAL;
	r = features_from_json(json_get(object, "features"), &attributes->features);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(attributes);
	return 0;
}
