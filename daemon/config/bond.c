/* SPDX-License-Identifier: Apache-2.0 */
/* An entry with `bond` stands for two interfaces, so that choosing devices, counting slots and
 * booking bandwidth see nothing new. */
#include "config/sections.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "config/bond_pool.h"

#define MIIMON_DEFAULT_MSEC 100U
#define MIIMON_MAX_MSEC 10000U

static int read_miimon(const struct value *value, void *target)
{
	uint64_t usec;

	if (scalar_read_duration(value, &usec) < 0 || usec > MIIMON_MAX_MSEC * USEC_PER_MSEC)
		return value_expected(value, "a time from 1ms to 10s, such as 100ms");
	*(uint32_t *)target = (uint32_t)(usec / USEC_PER_MSEC);
	return 0;
}

static int read_mode(const struct value *value, void *target)
{
	(void)target;
	if (node_words_match(value_text(value), "active-backup"))
		return 0;
	return value_expected(
		value,
		"active-backup; the others need the switch's help, which a VF cannot ask for");
}

/* config_make_second_leg() takes it from the map. */
static int check_pool_name(const struct value *value, void *target)
{
	CLEANUP(pointer_free) char *name = NULL;

	(void)target;
	return scalar_read_name(value, &name);
}

static const struct choice fail_over_macs[] = {
	{ "active", FAIL_OVER_MAC_ACTIVE, CHOICE_LISTED },
	{ "none", FAIL_OVER_MAC_NONE, CHOICE_LISTED },
	{ "follow", FAIL_OVER_MAC_FOLLOW, CHOICE_LISTED },
	{ 0 },
};

static const struct field fields[] = {
	{ "mode", .read = read_mode },
	{ "miimon", read_miimon, .offset = offsetof(struct bond, miimon_msec) },
	{ "failOverMac", scalar_read_choice, offsetof(struct bond, fail_over_mac),
	  .choices = fail_over_macs },
	{ "secondPool", check_pool_name, .max = POOL_NAME_MAX },
	{ 0 },
};

int config_read_bond(const struct value *value, void *target)
{
	*(struct bond *)target = (struct bond){ .leg = BOND_FIRST_LEG,
						.miimon_msec = MIIMON_DEFAULT_MSEC,
						.fail_over_mac = FAIL_OVER_MAC_ACTIVE };
	return schema_read(value, fields, target);
}

static int check_keys(const struct value *entry, const struct interface *interface)
{
	static const char *const placing[] = { "rails", "count", "placement" };
	const struct settings *settings = &interface->settings;

	for (size_t i = 0; i < ARRAY_SIZE(placing); i++)
		if (node_find(entry->node, placing[i]))
			return value_refuse_key(
				entry, placing[i],
				"a bond is one interface, from two devices on different PFs; remove %s",
				placing[i]);
	if (interface->request.max_count > 1)
		return value_refuse_key(entry, "podRequest",
					"a bond is one interface; remove maxCount");
	if (settings->inherit_addresses)
		return value_refuse_key(
			entry, "inheritAddresses",
			"a bond has no addresses on the host to inherit; use addresses or ipam");
	if (settings->guid)
		return value_refuse_key(entry, "guid", "a bond is for Ethernet; remove guid");
	if ((settings->mac.length || interface->request.allow_mac) &&
	    settings->bond.fail_over_mac != FAIL_OVER_MAC_NONE)
		return value_refuse_key(
			entry, settings->mac.length ? "mac" : "podRequest",
			"a bond can be given a mac only with failOverMac: none; otherwise it takes a leg's");
	return 0;
}

int config_make_second_leg(const struct value *entry, struct interface *first,
			   struct interface *second)
{
	const int r = check_keys(entry, first);

	if (r < 0)
		return r;
	*second = (struct interface){ .count = 1,
				      .placement = first->placement,
				      .numa = first->numa,
				      .request = first->request };
	second->request.annotation = NULL;
	if (settings_copy(&first->settings, &second->settings) < 0)
		return error_no_memory(entry->error);
	settings_make_second_leg(&second->settings);
	if (text_replace(&second->request.annotation, first->request.annotation) < 0 ||
	    text_replace(&second->pool, node_text(config_pool_node(second, entry->node))) < 0)
		return error_no_memory(entry->error);
	if (text_equal(first->pool, second->pool)) {
		first->placement = second->placement = PLACEMENT_ONE_PER_PF;
		first->own_rail = 1;
		second->own_rail = 2;
	}
	return 0;
}
