/* SPDX-License-Identifier: Apache-2.0 */
#include "model/bond.h"

#include <errno.h>

#include "base/json.h"

void bond_to_json(const struct bond *bond, struct json *settings)
{
	struct json *object;

	if (!bond->ifindex)
		return;
	object = json_add_object(settings, "bond");
	json_add_u64(object, "leg", bond->leg);
	json_add_text(object, "name", bond->name);
	json_add_u64(object, "ifindex", bond->ifindex);
	json_add_u64(object, "miimon_msec", bond->miimon_msec);
	json_add_u64(object, "fail_over_mac", bond->fail_over_mac);
}

int bond_from_json(const struct json *settings, struct bond *ret)
{
	const struct json *object = json_get(settings, "bond");
	struct bond bond = { 0 };

	if (object &&
	    (json_get_u32(object, "leg", &bond.leg) < 0 || bond.leg == BOND_NONE ||
	     bond.leg > BOND_SECOND_LEG || JSON_GET_CHARS(object, "name", bond.name) < 0 ||
	     !link_name_is_valid(bond.name) || json_get_u32(object, "ifindex", &bond.ifindex) < 0 ||
	     bond.ifindex - BOND_IFINDEX_FIRST >= BOND_IFINDEX_COUNT ||
	     json_get_u32(object, "miimon_msec", &bond.miimon_msec) < 0 ||
	     json_get_u32(object, "fail_over_mac", &bond.fail_over_mac) < 0 ||
	     bond.fail_over_mac > FAIL_OVER_MAC_FOLLOW))
		return -EINVAL;
	*ret = bond;
	return 0;
}
