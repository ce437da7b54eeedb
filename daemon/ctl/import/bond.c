/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/bond.h"

#include "base/json.h"
#include "base/text.h"
#include "config/node.h"
#include "ctl/import/bind.h"
#include "ctl/import/cni.h"
#include "ctl/import/import.h"
#include "ctl/import/network.h"
#include "ctl/import/policy.h"

#define LEG_COUNT 2

static bool can_be_leg(struct import *import, const struct import_network *network,
		       const struct import_network *bond)
{
	const struct import_pool *pool;

	if ((network->type->devices != DEVICES_VFS && network->type->devices != DEVICES_ANY) ||
	    !network->policy || network->problem || json_get(network->interface, "ipam") ||
	    !text_equal(network->namespace, bond->namespace))
		return false;
	pool = import_find_pool(import, network->pool);
	return pool && !pool->vfio && !pool->is_rdma;
}

/* Only a pod's annotation says which networks its links are from. Legs have no addresses. */
static void find_legs(struct import *import, struct import_network *bond,
		      struct import_network *legs[LEG_COUNT])
{
	size_t count = 0;

	for (size_t i = 0; i < import->network_count && count <= LEG_COUNT; i++)
		if (can_be_leg(import, &import->networks[i], bond) && count++ < LEG_COUNT)
			legs[count - 1] = &import->networks[i];
	if (count == 0 || count > LEG_COUNT) {
		legs[0] = legs[1] = NULL;
		bond->problem =
			"the input does not tell which networks are its legs; import it with only those, or keep Multus with --match multus";
		return;
	}
	legs[1] = legs[count - 1];
	bond->pool = legs[0]->pool;
	bond->second_pool = text_equal(legs[1]->pool, bond->pool) ? NULL : legs[1]->pool;
	source_note(
		&bond->spec,
		"its legs are a guess: %s and %s, which have no addresses; it takes them itself, from different PFs",
		QUOTED(legs[0]->name), QUOTED(legs[1]->name));
}

static void bind_host_links(struct import *import, struct import_network *bond,
			    const struct source_value *links)
{
	const char **pools[LEG_COUNT] = { &bond->pool, &bond->second_pool };

	for (size_t i = 0; i < LEG_COUNT; i++) {
		const struct source_value link = source_at(links, i);
		const struct source_value name = source_take(&link, "name");

		source_need_text(&link, "name");
		*pools[i] = import_bind_device(import, &name, SELECT_IF_NAMES, bond->name);
	}
}

/* What a bond gives to both its legs. */
static bool is_for_legs(const char *key)
{
	static const char *const keys[] = { "vlan",  "vlanQoS",	  "vlanProto", "spoofChk",
					    "trust", "linkState", "minTxRate", "maxTxRate",
					    "mtu",   "numa" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (text_equal(key, keys[i]))
			return true;
	return false;
}

static void take_leg(struct import_network *bond, const struct import_network *leg,
		     const struct import_network *other)
{
	for (struct json_member setting = { 0 }; json_next(leg->interface, &setting);) {
		const struct json *others = json_get(other->interface, setting.key);

		if (text_equal(setting.key, "pool") || text_equal(setting.key, "podRequest"))
			continue;
		if (!is_for_legs(setting.key))
			source_note(&leg->spec, "its %s is not carried over to the bond",
				    setting.key);
		else if (!others || !json_equal(setting.value, others))
			bond->problem = reader_format(bond->spec.reader, "its legs differ in %s",
						      setting.key);
		else if (!json_get(bond->interface, setting.key))
			json_add_shared(bond->interface, setting.key, setting.value);
	}
}

static void take_legs(struct import_network *bond, struct import_network *legs[LEG_COUNT])
{
	take_leg(bond, legs[0], legs[1]);
	if (legs[1] != legs[0])
		take_leg(bond, legs[1], legs[0]);
	if (!bond->problem)
		legs[0]->bond = legs[1]->bond = bond;
}

static void write_options(struct import_network *bond)
{
	static const char *const fail_over[] = { "none", "active", "follow" };
	const struct source_value *settings = &bond->settings;
	const struct source_value mac = source_take(settings, "failOverMac");
	const struct source_value miimon = source_take(settings, "miimon");
	const struct json *check = json_get(bond->interface, "spoofChk");
	struct json *options = json_add_object(bond->interface, "bond");
	const int64_t choice = source_is_set(&mac) ? source_number(&mac) : 0;

	json_add_text(options, "secondPool", bond->second_pool);
	if (source_number(&miimon) > 0)
		json_add_text(options, "miimon",
			      reader_format(mac.reader, "%sms", source_text(&miimon)));
	else
		source_drop(&miimon, "a bond always watches its legs");
	if (choice < 0 || choice >= (int64_t)ARRAY_SIZE(fail_over))
		source_fail(&mac, "expected 0, 1 or 2");
	else if (choice == 1 || (json_is_true(json_get(bond->interface, "trust")) && check &&
				 !json_is_true(check)))
		json_add_text(options, "failOverMac", fail_over[choice]);
	else
		source_note(
			&mac,
			"each leg now keeps its MAC, as failOverMac: %s needs trust on and spoofchk off",
			fail_over[choice]);
}

void import_bond(struct import *import, struct import_network *network)
{
	const struct source_value links = source_take(&network->settings, "links");
	const bool in_pod = source_take_bool(&network->settings, "linksInContainer");
	const char *mode = source_take_text(&network->settings, "mode") ?: "";
	struct import_network *legs[LEG_COUNT] = { 0 };

	if (import->match == IMPORT_THROUGH_MULTUS) {
		source_drop(&network->object,
			    "the bond plugin goes on making it, so keep its attachment");
		return;
	}
	network->pool = "POOL";
	if (!text_equal(mode, "active-backup") || source_length(&links) != LEG_COUNT)
		network->problem =
			"a bond is active-backup with two legs; for another, keep Multus with --match multus";
	else if (in_pod)
		find_legs(import, network, legs);
	else
		bind_host_links(import, network, &links);
	if (in_pod || network->problem)
		source_drop(&links, "vfplug names the legs after the bond");
	import_policy_make(import, network);
	import_cni(import, network);
	if (legs[0])
		take_legs(network, legs);
	write_options(network);
}
