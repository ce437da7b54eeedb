/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/annotation.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "config/node.h"
#include "model/route.h"
#include "plan/format.h"

#define ADDRESSES_MAX 16U
/* Room for the most interfaces with the most addresses, laid out generously. */
#define REQUEST_SIZE_MAX (128U * 1024)

enum field {
	FIELD_MAC,
	FIELD_ADDRESSES,
	FIELD_MIN_TX_RATE,
	FIELD_MAX_TX_RATE,
	FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {
	[FIELD_MAC] = "mac",
	[FIELD_ADDRESSES] = "addresses",
	[FIELD_MIN_TX_RATE] = "minTxRate",
	[FIELD_MAX_TX_RATE] = "maxTxRate",
};

/* The start of a text that the pod wrote, fit for a message. */
struct excerpt {
	char text[96];
};

static struct excerpt excerpt(const char *text)
{
	CLEANUP(buffer_clear) struct buffer printable = { 0 };
	struct excerpt result;
	char start[65];
	const bool whole = TEXT_COPY(start, text);

	text_add_printable(&printable, start);
	TEXT_FORMAT(result.text, "%s%s", buffer_text(&printable), whole ? "" : "...");
	return result;
}

/* FIELD_COUNT if there is none. */
static enum field find_field(const char *key)
{
	enum field field = 0;

	while (field < FIELD_COUNT &&
	       !node_words_match(key + strspn(key, "_-"), field_names[field]))
		field++;
	return field;
}

static bool is_allowed(const struct pod_request *rules, enum field field)
{
	return (field == FIELD_MAC && rules->allow_mac) ||
	       (field == FIELD_ADDRESSES && rules->allow_addresses) ||
	       (field == FIELD_MIN_TX_RATE && rules->allow_min_tx_rate) ||
	       (field == FIELD_MAX_TX_RATE && rules->allow_max_tx_rate);
}

static int refuse_field(const struct pod_request *rules, const char *key, struct error *error)
{
	const bool known = find_field(key) != FIELD_COUNT;
	struct listing allowed = { 0 };

	for (enum field field = 0; field < FIELD_COUNT; field++)
		if (is_allowed(rules, field))
			listing_add(&allowed, "%s", field_names[field]);
	return error_set(error, known ? -EPERM : -EINVAL,
			 "field \"%s\" is %s; the policy allows %s", excerpt(key).text,
			 known ? "not allowed" : "unknown",
			 allowed.count ? listing_text(&allowed).text : "no fields");
}

static int apply_mac(const struct json *value, struct settings *settings, struct error *error)
{
	const char *text = json_text(value);
	struct hwaddr mac;

	if (!text)
		return error_set(error, -EINVAL,
				 "mac must be a string such as \"02:00:00:00:00:01\"");
	if (hwaddr_parse(text, &mac) < 0 || !hwaddr_is_unicast_mac(&mac))
		return error_set(
			error, -EINVAL,
			"mac \"%s\" is not a unicast MAC address such as \"02:00:00:00:00:01\"",
			excerpt(text).text);
	settings->mac = mac;
	return 0;
}

static int add_address(const struct json *value, struct addressing *addressing, struct error *error)
{
	const char *text = json_text(value);
	struct prefix prefix;

	if (!text)
		return error_set(
			error, -EINVAL,
			"addresses must be a string such as \"192.0.2.7/24\", or a list of them");
	if (prefix_parse(text, &prefix) < 0)
		return error_set(
			error, -EINVAL,
			"\"%s\" is not an address with a prefix length, such as \"192.0.2.7/24\"",
			excerpt(text).text);
	for (size_t i = 0; i < addressing->address_count; i++)
		if (ip_equal(&addressing->addresses[i].prefix.ip, &prefix.ip))
			return error_set(error, -EINVAL, "address %s is listed twice",
					 ip_text(&prefix.ip).text);
	if (ARRAY_APPEND(addressing->addresses, addressing->address_count,
			 (struct address){ .prefix = prefix }) < 0)
		return error_no_memory(error);
	return 0;
}

static int apply_addresses(const struct json *value, struct settings *settings, struct error *error)
{
	const size_t count = json_length(value);
	int r = 0;

	pointer_free(&settings->ipam);
	pointer_free(&settings->addressing.addresses);
	settings->addressing.address_count = 0;
	if (!json_is_array(value))
		r = add_address(value, &settings->addressing, error);
	else if (count == 0 || count > ADDRESSES_MAX)
		return error_set(error, -EINVAL,
				 "addresses has %zu items; from 1 to %u are accepted", count,
				 ADDRESSES_MAX);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = add_address(json_at(value, i), &settings->addressing, error);
	addressing_drop_other_family(&settings->addressing);
	return r;
}

static int apply_rate(const struct json *value, enum vf_setting setting, struct vf_settings *vf,
		      struct error *error)
{
	const char *name = vf_setting_name(setting);
	const bool is_max = setting == VF_MAX_TX_RATE;
	const uint32_t limit_mbps = vf->value[setting];
	const bool limited = vf->present[setting] && (!is_max || limit_mbps > 0);
	uint32_t rate_mbps;

	if (json_to_u32(value, &rate_mbps) < 0)
		return error_set(error, -EINVAL,
				 "%s must be a whole number of Mbit/s, such as 5000", name);
	if (limited && is_max && rate_mbps == 0)
		return error_set(
			error, -EPERM,
			"%s 0 means unlimited, which is above the policy's limit of %u Mbit/s",
			name, limit_mbps);
	if (limited && rate_mbps > limit_mbps)
		return error_set(error, -EPERM, "%s %u is above the policy's limit of %u Mbit/s",
				 name, rate_mbps, limit_mbps);
	vf->present[setting] = true;
	vf->value[setting] = rate_mbps;
	return 0;
}

static int apply_field(enum field field, const struct json *value, struct settings *settings,
		       struct error *error)
{
	if (field == FIELD_MAC)
		return apply_mac(value, settings, error);
	if (field == FIELD_ADDRESSES)
		return apply_addresses(value, settings, error);
	return apply_rate(value, field == FIELD_MIN_TX_RATE ? VF_MIN_TX_RATE : VF_MAX_TX_RATE,
			  &settings->vf, error);
}

static int check_rate_order(const struct settings *settings, const bool written[FIELD_COUNT],
			    struct error *error)
{
	const uint32_t min_mbps = settings_vf(settings, VF_MIN_TX_RATE);
	const uint32_t max_mbps = settings_vf(settings, VF_MAX_TX_RATE);

	if (max_mbps == 0 || min_mbps <= max_mbps)
		return 0;
	return error_set(error, -EPERM, "%sminTxRate %u is above %smaxTxRate of %u Mbit/s",
			 written[FIELD_MIN_TX_RATE] ? "" : "the policy's ", min_mbps,
			 written[FIELD_MAX_TX_RATE] ? "the requested " : "the policy's ", max_mbps);
}

int annotation_apply(const struct pod_request *rules, const struct json *entry,
		     struct settings *settings, struct error *error)
{
	bool written[FIELD_COUNT] = { false };

	if (!json_is_object(entry))
		return error_set(error, -EINVAL,
				 "not a JSON object; {} asks for the policy's settings");
	for (struct json_member member = { 0 }; json_next(entry, &member);) {
		const enum field field = find_field(member.key);
		int r;

		if (field == FIELD_COUNT || !is_allowed(rules, field))
			return refuse_field(rules, member.key, error);
		if (written[field])
			return error_set(error, -EINVAL, "%s is written twice", field_names[field]);
		written[field] = true;
		r = apply_field(field, member.value, settings, error);
		if (r < 0)
			return r;
	}
	return check_rate_order(settings, written, error);
}

int annotation_parse(const struct pod_request *rules, const char *text, struct json **ret,
		     struct error *error)
{
	static const char shape[] =
		"write a JSON array with one object per interface, such as [{}, {}]";
	CLEANUP(json_free) struct json *entries = NULL;
	const size_t length = strlen(text);
	struct error syntax;
	int r;

	if (length > REQUEST_SIZE_MAX)
		return error_set(error, -EINVAL, "%zu bytes long; the limit is %u", length,
				 REQUEST_SIZE_MAX);
	r = json_parse(text, length, &entries, &syntax);
	if (r == -ENOMEM)
		return error_no_memory(error);
	if (r < 0)
		return error_set(error, -EINVAL, "%s; %s", syntax.message, shape);
	if (!json_is_array(entries))
		return error_set(error, -EINVAL, "not an array; %s", shape);
	if (json_length(entries) > rules->max_count)
		return error_set(error, -EPERM,
				 "asks for %zu interfaces; the policy allows at most %u",
				 json_length(entries), rules->max_count);
	*ret = TAKE_PTR(entries);
	return 0;
}
