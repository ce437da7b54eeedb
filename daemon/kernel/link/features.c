/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/features.h"

#include <fnmatch.h>
#include <linux/ethtool_netlink.h>

#include "base/error.h"
#include "base/json.h"
#include "base/labels.h"
#include "base/strv.h"
#include "base/text.h"
#include "kernel/link/ethtool_netlink.h"
#include "kernel/netlink/generic.h"

#define FEATURES_MAX 512U

static struct feature *find_feature(const struct features *features, const char *name)
{
	for (size_t i = 0; i < features->count; i++)
		if (text_equal(features->items[i].name, name))
			return &features->items[i];
	return NULL;
}

/* The set of what can be changed lists every bit, with its value. The others list those that are
 * set. */
static int parse_bit(const struct nlattr *bit, int set, struct features *features)
{
	struct feature read = { .fixed = !netlink_nested(bit, ETHTOOL_A_BITSET_BIT_VALUE) };
	struct feature *feature;

	if (!netlink_get_text(netlink_nested(bit, ETHTOOL_A_BITSET_BIT_NAME), read.name,
			      sizeof(read.name)) ||
	    !text_is_utf8(read.name) || features->count >= FEATURES_MAX)
		return -EBADMSG;
	feature = find_feature(features, read.name);
	if (!feature)
		return set == ETHTOOL_A_FEATURES_HW && read.name[0]
			       ? ARRAY_APPEND(features->items, features->count, read)
			       : 0;
	feature->wanted |= set == ETHTOOL_A_FEATURES_WANTED;
	feature->active |= set == ETHTOOL_A_FEATURES_ACTIVE;
	feature->fixed |= set == ETHTOOL_A_FEATURES_NOCHANGE;
	return 0;
}

int features_parse(const struct nlmsghdr *message, struct features *ret)
{
	CLEANUP(features_clear) struct features features = { 0 };

	for (int set = ETHTOOL_A_FEATURES_HW; set <= ETHTOOL_A_FEATURES_NOCHANGE; set++) {
		const struct nlattr *bits =
			netlink_nested(generic_find(message, set), ETHTOOL_A_BITSET_BITS);
		const struct nlattr *bit;
		int left;

		if (!bits)
			return -EBADMSG;
		nla_for_each_nested(bit, bits, left) {
			const int r = parse_bit(bit, set, &features);

			if (r < 0)
				return r;
		}
	}
	*ret = TAKE_STRUCT(features);
	return 0;
}

static int keep_features(struct nlmsghdr *message, void *userdata)
{
	features_clear(userdata);
	return features_parse(message, userdata);
}

int features_read(const struct ethtool *ethtool, struct features *ret, struct error *error)
{
	CLEANUP(features_clear) struct features features = { 0 };
	const int r = ethtool_send(ethtool, ethtool_request(ethtool, ETHTOOL_MSG_FEATURES_GET),
				   keep_features, &features, error);

	if (r < 0)
		return error_prefix(error, r, "cannot read the link's features");
	*ret = TAKE_STRUCT(features);
	return 0;
}

/* The link's features are `now`. */
static int write_wanted(const struct ethtool *ethtool, const struct features *features,
			const struct features *now, struct error *error)
{
	CLEANUP(netlink_message_free)
	struct nl_msg *message = ethtool_request(ethtool, ETHTOOL_MSG_FEATURES_SET);
	struct nlattr *set = netlink_nest_start(&message, ETHTOOL_A_FEATURES_WANTED | NLA_F_NESTED);
	struct nlattr *bits = netlink_nest_start(&message, ETHTOOL_A_BITSET_BITS | NLA_F_NESTED);
	const char *changed = NULL;
	int r;

	for (size_t i = 0; i < features->count; i++) {
		const struct feature *feature = &features->items[i];
		const struct feature *is = find_feature(now, feature->name);
		struct nlattr *bit;

		if (!is || is->fixed || feature->fixed || is->wanted == feature->wanted)
			continue;
		bit = netlink_nest_start(&message, ETHTOOL_A_BITSET_BITS_BIT | NLA_F_NESTED);
		netlink_put_text(&message, ETHTOOL_A_BITSET_BIT_NAME, feature->name);
		if (feature->wanted)
			netlink_put(&message, ETHTOOL_A_BITSET_BIT_VALUE, "", 0);
		netlink_nest_end(&message, bit);
		changed = feature->name;
	}
	if (!changed)
		return 0;
	netlink_nest_end(&message, bits);
	netlink_nest_end(&message, set);
	r = ethtool_send(ethtool, TAKE_PTR(message), NULL, NULL, error);
	return r < 0 ? error_prefix(error, r, "cannot write the feature %s", changed) : 0;
}

int features_restore(const struct ethtool *ethtool, const struct features *features,
		     struct error *error)
{
	CLEANUP(features_clear) struct features now = { 0 };

	if (features->count == 0)
		return 0;
	return features_read(ethtool, &now, error) ?: write_wanted(ethtool, features, &now, error);
}

/* Neither state alone can be relied on: a driver may drop a wish that it cannot meet, and what is
 * active also depends on things outside the link, such as its master. */
int features_compare(const struct features *before, const struct features *now, struct error *error)
{
	for (size_t i = 0; i < before->count; i++) {
		const struct feature *was = &before->items[i];
		const struct feature *is = find_feature(now, was->name);

		if (is && !is->fixed && !was->fixed && is->wanted != was->wanted &&
		    is->active != was->active)
			return error_set(error, -EUCLEAN, "feature %s is %s, and was %s", was->name,
					 is->active ? "on" : "off", was->active ? "on" : "off");
	}
	return 0;
}

/* ethtool's own names, as -K takes them and as -k prints them. The kernel's name counts for more.
 */
static const struct label *find_wish(const struct labels *wishes, const char *name)
{
	static const struct {
		const char *brief, *full, *glob;
	} aliases[] = {
		{ "rx", "rx-checksumming", "rx-checksum" },
		{ "tx", "tx-checksumming", "tx-checksum-*" },
		{ "sg", "scatter-gather", "tx-scatter-gather*" },
		{ "tso", "tcp-segmentation-offload", "tx-tcp*-segmentation" },
		{ "gso", "generic-segmentation-offload", "tx-generic-segmentation" },
		{ "gro", "generic-receive-offload", "rx-gro" },
		{ "lro", "large-receive-offload", "rx-lro" },
		{ "rxvlan", "rx-vlan-offload", "rx-vlan-hw-parse" },
		{ "txvlan", "tx-vlan-offload", "tx-vlan-hw-insert" },
		{ "ntuple", "ntuple-filters", "rx-ntuple-filter" },
		{ "rxhash", "receive-hashing", "rx-hashing" },
	};
	const struct label *found = NULL;

	for (size_t i = 0; i < wishes->count; i++) {
		const struct label *wish = &wishes->items[i];

		if (text_equal(wish->key, name))
			return wish;
		for (size_t k = 0; k < ARRAY_SIZE(aliases); k++)
			if ((text_equal(wish->key, aliases[k].brief) ||
			     text_equal(wish->key, aliases[k].full)) &&
			    fnmatch(aliases[k].glob, name, 0) == 0)
				found = wish;
	}
	return found;
}

/* A name that stands for several features is on if any of them is. */
static int check_wish(const struct labels *wishes, const struct label *wish,
		      const struct features *now, struct error *error)
{
	const struct labels alone = { (struct label *)wish, 1 };
	bool known = false, decides = false, active = false, fixed = true;

	for (size_t i = 0; i < now->count; i++) {
		const struct feature *feature = &now->items[i];

		known |= find_wish(&alone, feature->name) != NULL;
		if (find_wish(wishes, feature->name) != wish)
			continue;
		decides = true;
		active |= feature->active;
		fixed &= feature->fixed;
	}
	if (!known)
		return error_set(error, -EINVAL, "there is no feature %s; ethtool -k lists them",
				 wish->key);
	if (!decides || active == text_equal(wish->value, "on"))
		return 0;
	return error_set(error, -EOPNOTSUPP, "the feature %s stays %s, %s", wish->key,
			 active ? "on" : "off",
			 fixed ? "as it is fixed" : "as it depends on another or on the MTU");
}

int features_tune(const struct ethtool *ethtool, const struct labels *wishes, struct error *error)
{
	CLEANUP(features_clear) struct features wanted = { 0 };
	CLEANUP(features_clear) struct features now = { 0 };
	int r = wishes->count ? features_read(ethtool, &wanted, error) : 0;

	if (r < 0 || wishes->count == 0)
		return r;
	for (size_t i = 0; i < wanted.count; i++) {
		const struct label *wish = find_wish(wishes, wanted.items[i].name);

		if (wish)
			wanted.items[i].wanted = text_equal(wish->value, "on");
	}
	r = features_restore(ethtool, &wanted, error) ?: features_read(ethtool, &now, error);
	for (size_t i = 0; r == 0 && i < wishes->count; i++)
		r = check_wish(wishes, &wishes->items[i], &now, error);
	return r;
}

void features_to_json(const struct features *features, struct json *object)
{
	struct json *on = json_add_array(object, "wanted_on");
	struct json *off = json_add_array(object, "wanted_off");
	struct json *active = json_add_array(object, "active");

	for (size_t i = 0; i < features->count; i++) {
		const struct feature *feature = &features->items[i];

		if (feature->fixed)
			continue;
		json_add_text(feature->wanted ? on : off, NULL, feature->name);
		if (feature->active)
			json_add_text(active, NULL, feature->name);
	}
}

static int add_from_json(const struct json *names, bool wanted, const struct strv *active,
			 struct features *features)
{
	if (!json_is_array(names) || json_length(names) > FEATURES_MAX)
		return -EINVAL;
	for (size_t i = 0; i < json_length(names); i++) {
		struct feature feature = { .wanted = wanted };

		if (json_to_chars(json_at(names, i), feature.name, sizeof(feature.name)) < 0 ||
		    find_feature(features, feature.name))
			return -EINVAL;
		feature.active = strv_contains(active, feature.name);
		if (ARRAY_APPEND(features->items, features->count, feature) < 0)
			return -ENOMEM;
	}
	return 0;
}

int features_from_json(const struct json *object, struct features *ret)
{
	CLEANUP(features_clear) struct features features = { 0 };
	CLEANUP(strv_clear) struct strv active = { 0 };
	int r = json_to_strv(json_get(object, "active"), &active);

	if (r >= 0)
		r = add_from_json(json_get(object, "wanted_on"), true, &active, &features);
	if (r >= 0)
		r = add_from_json(json_get(object, "wanted_off"), false, &active, &features);
	if (r < 0)
		return r;
	*ret = TAKE_STRUCT(features);
	return 0;
}
