/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/tunables.h"

#include <linux/ethtool_netlink.h>

#include "base/error.h"
#include "kernel/link/ethtool_netlink.h"
#include "kernel/netlink/generic.h"

static const struct {
	uint8_t get, set;
} commands[TUNE_LINK] = {
	[TUNE_CHANNELS] = { ETHTOOL_MSG_CHANNELS_GET, ETHTOOL_MSG_CHANNELS_SET },
	[TUNE_RINGS] = { ETHTOOL_MSG_RINGS_GET, ETHTOOL_MSG_RINGS_SET },
	[TUNE_COALESCE] = { ETHTOOL_MSG_COALESCE_GET, ETHTOOL_MSG_COALESCE_SET },
};

int tunables_parse(const struct nlmsghdr *message, struct tunables_reply *reply)
{
	for (size_t i = 0; i < TUNABLE_COUNT; i++) {
		const struct tunable *tunable = &tunables[i];
		const struct nlattr *attribute;
		uint32_t number = 0;
		uint8_t flag = 0;

		if (tunable->group != reply->group)
			continue;
		attribute = generic_find(message, tunable->attribute);
		if (!(tunable->is_flag ? netlink_get(attribute, &flag, sizeof(flag))
				       : netlink_get(attribute, &number, sizeof(number))) ||
		    (tunable->limit && !netlink_get(generic_find(message, tunable->limit),
						    &reply->limits[i], sizeof(reply->limits[i]))))
			return -EBADMSG;
		reply->values.present[i] = attribute;
		reply->values.value[i] = tunable->is_flag ? flag != 0 : number;
	}
	return 0;
}

static int keep_reply(struct nlmsghdr *message, void *userdata)
{
	return tunables_parse(message, userdata);
}

static int read_group(const struct ethtool *ethtool, enum tunable_group group,
		      struct tunables_reply *reply, struct error *error)
{
	int r;

	reply->group = group;
	r = ethtool_send(ethtool, ethtool_request(ethtool, commands[group].get), keep_reply, reply,
			 error);
	return r < 0 ? error_prefix(error, r, "cannot read ethtool.%s", tunable_group_name(group))
		     : 0;
}

int tunables_read(const struct ethtool *ethtool, struct tunable_values *ret, struct error *error)
{
	struct tunables_reply reply = { 0 };

	for (enum tunable_group group = 0; group < TUNE_LINK; group++) {
		const int r = read_group(ethtool, group, &reply, error);

		/* Drivers have many ways to say that they cannot tell. */
		if (r == -ENODEV || r == -ENOMEM)
			return r;
	}
	*ret = reply.values;
	return 0;
}

/* The kernel leaves out a 0 that cannot be changed. */
static bool differs(const struct tunable_values *wanted, const struct tunable_values *now,
		    size_t index)
{
	return wanted->present[index] && wanted->value[index] != now->value[index];
}

/* The index of the flag with which the driver adapts it, or TUNABLE_COUNT. */
static size_t adapter_of(size_t index)
{
	return tunables[index].adapted_by ? tunable_find(TUNE_COALESCE, tunables[index].adapted_by)
					  : TUNABLE_COUNT;
}

static bool is_adapted(const struct tunable_values *values, size_t index)
{
	const size_t adapter = adapter_of(index);

	return adapter < TUNABLE_COUNT && values->value[adapter];
}

static int write_changes(const struct ethtool *ethtool, enum tunable_group group,
			 const struct tunable_values *wanted, const struct tunable_values *now,
			 struct error *error)
{
	CLEANUP(netlink_message_free)
	struct nl_msg *message = ethtool_request(ethtool, commands[group].set);
	bool changed = false;
	int r;

	for (size_t i = 0; i < TUNABLE_COUNT; i++) {
		if (tunables[i].group != group || !differs(wanted, now, i))
			continue;
		if (tunables[i].is_flag)
			netlink_put(&message, tunables[i].attribute,
				    &(uint8_t){ wanted->value[i] != 0 }, sizeof(uint8_t));
		else
			netlink_put_u32(&message, tunables[i].attribute, wanted->value[i]);
		changed = true;
	}
	r = changed ? ethtool_send(ethtool, TAKE_PTR(message), NULL, NULL, error) : 0;
	return r < 0 ? error_prefix(error, r, "cannot write ethtool.%s", tunable_group_name(group))
		     : 0;
}

/* Intel's drivers take no interval while they adapt it, so that is turned off for the change. It
 * stays off unless it is wanted. */
static int write_group(const struct ethtool *ethtool, enum tunable_group group,
		       const struct tunable_values *wanted, const struct tunable_values *now,
		       struct error *error)
{
	struct tunable_values first = *wanted;
	int r;

	for (size_t i = 0; i < TUNABLE_COUNT; i++)
		if (adapter_of(i) < TUNABLE_COUNT && wanted->present[i] &&
		    (differs(wanted, now, i) || !wanted->present[adapter_of(i)])) {
			first.present[adapter_of(i)] = true;
			first.value[adapter_of(i)] = 0;
		}
	r = write_changes(ethtool, group, &first, now, error);
	return write_changes(ethtool, group, wanted, &first, r < 0 ? NULL : error) ?: r;
}

int tunables_restore(const struct ethtool *ethtool, const struct tunable_values *values,
		     struct error *error)
{
	int first = 0;

	/* One group at a time, since a change of channels can reset the others. */
	for (enum tunable_group group = 0; group < TUNE_LINK; group++) {
		struct tunables_reply now = { 0 };
		int r;

		if (!tunable_values_have(values, group))
			continue;
		r = read_group(ethtool, group, &now, first ? NULL : error);
		if (r == 0)
			r = write_group(ethtool, group, values, &now.values, first ? NULL : error);
		first = first ?: r;
	}
	return first;
}

int tunables_compare(const struct tunable_values *before, const struct tunable_values *now,
		     struct error *error)
{
	for (size_t i = 0; i < TUNABLE_COUNT; i++)
		if (now->present[i] && differs(before, now, i) && !is_adapted(before, i))
			return error_set(error, -EUCLEAN, "ethtool.%s.%s is %u, and was %u",
					 tunable_group_name(tunables[i].group), tunables[i].key,
					 now->value[i], before->value[i]);
	return 0;
}

/* The kernel's own refusal would name neither the setting nor the limit. */
static int check_fit(const struct tunable_values *wanted, const struct tunables_reply *now,
		     struct error *error)
{
	const char *group = tunable_group_name(now->group);

	for (size_t i = 0; i < TUNABLE_COUNT; i++) {
		if (tunables[i].group != now->group || !differs(wanted, &now->values, i))
			continue;
		if (!now->values.present[i] && (tunables[i].limit || now->group == TUNE_COALESCE))
			return error_set(error, -EOPNOTSUPP, "the link has no ethtool.%s.%s", group,
					 tunables[i].key);
		if (tunables[i].limit && wanted->value[i] > now->limits[i])
			return error_set(error, -ERANGE,
					 "ethtool.%s.%s is %u, and the link takes at most %u",
					 group, tunables[i].key, wanted->value[i], now->limits[i]);
	}
	return 0;
}

int tunables_tune(const struct ethtool *ethtool, const struct tunable_values *values,
		  struct error *error)
{
	int r = 0;

	for (enum tunable_group group = 0; r == 0 && group < TUNE_LINK; group++) {
		struct tunables_reply now = { 0 };

		if (tunable_values_have(values, group))
			r = read_group(ethtool, group, &now, error) ?: check_fit(values, &now, error)
				?: write_group(ethtool, group, values, &now.values, error);
	}
	return r;
}
