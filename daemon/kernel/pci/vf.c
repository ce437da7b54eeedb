/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/vf.h"

#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/message.h"
#include "model/driver.h"

/* Settings that travel in one attribute. */
struct group {
	enum vf_setting first;
	enum vf_setting last;
};

static const struct group groups[] = {
	{ VF_VLAN, VF_VLAN_PROTO },	    { VF_MIN_TX_RATE, VF_MAX_TX_RATE },
	{ VF_SPOOF_CHECK, VF_SPOOF_CHECK }, { VF_TRUST, VF_TRUST },
	{ VF_LINK_STATE, VF_LINK_STATE },
};

struct words {
	char text[128];
};

static uint64_t settle_deadline(void)
{
	return clock_now_usec() + LINK_RESET_USEC;
}

static bool is_busy(int r)
{
	return r == -EBUSY || r == -EAGAIN;
}

const char *vf_driver_name(const struct vf *vf)
{
	return vf->pf_driver && vf->pf_driver[0] ? vf->pf_driver : "of the PF";
}

const struct driver_traits *vf_traits(const struct vf *vf)
{
	return driver_traits(vf->pf_driver, ARPHRD_ETHER);
}

static int keep_list(struct nlmsghdr *message, void *userdata)
{
	vf_list_clear(userdata);
	return vf_list_parse(message, userdata);
}

int vf_list_read(struct netlink *host, int pf_ifindex, struct vf_list *list, struct error *error)
{
	if (pf_ifindex <= 0)
		return error_set(error, -ENODEV, "the PF has no link");
	return netlink_send(host, link_query(0, pf_ifindex, RTEXT_FILTER_VF), keep_list, list,
			    error);
}

static bool ends_at_limit(const struct vf_list *list)
{
	return list->count == VF_LIST_MAX && vf_list_is_cut(list);
}

int vf_list_await(const struct vf *vf, bool whole, struct vf_list *list, struct error *error)
{
	const uint64_t deadline = settle_deadline();
	int r;

	do {
		r = vf_list_read(vf->host, vf->pf_ifindex, list, error);
		/* The link of a virtio PF does not even know that there are VFs. */
		if (r == -EOPNOTSUPP || (r == 0 && list->total == 0 && vf_traits(vf)->no_vf_list))
			return 0;
		if (r < 0)
			continue;
		if (vf->index >= list->total)
			return error_set(error, -ENODEV, "the PF has no VF %u", vf->index);
		if (ends_at_limit(list) && vf->index >= VF_LIST_MAX)
			return error_set(error, -ERANGE, VF_LIST_CUT_TEXT);
		if (whole ? list->count == list->total || ends_at_limit(list)
			  : vf_list_find(list, vf->index) != NULL)
			return 0;
		r = error_set(error, -EAGAIN, "driver %s lists only %zu of %u", vf_driver_name(vf),
			      list->count, list->total);
	} while (is_busy(r) && clock_pause_before(deadline));
	return error_prefix(error, r, "cannot read the PF's VFs");
}

int vf_read(const struct vf *vf, struct vf_state *ret, struct error *error)
{
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };
	const int r = vf_list_await(vf, false, &list, error);
	const struct vf_state *listed = vf_list_find(&list, vf->index);

	if (r < 0)
		return r;
	*ret = listed ? *listed : (struct vf_state){ 0 };
	if (vf_traits(vf)->hides_vlan_proto) {
		ret->settings.present[VF_VLAN_PROTO] = false;
		ret->settings.value[VF_VLAN_PROTO] = 0;
	}
	return 0;
}

int vf_send(const struct vf *vf, struct nl_msg *request, struct error *error)
{
	CLEANUP(netlink_message_free) struct nl_msg *message = request;
	const uint64_t deadline = settle_deadline();
	int r;

	if (!message)
		return error_no_memory(error);
	do
		r = netlink_call(vf->host, message, NULL, NULL, error);
	while (is_busy(r) && clock_pause_before(deadline));
	return r;
}

static const char *value_name(enum vf_setting setting, uint32_t value)
{
	static const char *const states[] = { "auto", "enable", "disable" };

	if (setting == VF_LINK_STATE && value < ARRAY_SIZE(states))
		return states[value];
	if (setting == VF_SPOOF_CHECK || setting == VF_TRUST)
		return value ? "on" : "off";
	if (setting == VF_VLAN_PROTO && value == VF_PROTO_8021Q)
		return "802.1Q";
	if (setting == VF_VLAN_PROTO && value == VF_PROTO_8021AD)
		return "802.1ad";
	return NULL;
}

struct vf_value_text vf_value_text(enum vf_setting setting, uint32_t value)
{
	const char *name = value_name(setting, value);
	struct vf_value_text out;

	if (name)
		TEXT_COPY(out.text, name);
	else
		TEXT_FORMAT(out.text, "%u", value);
	return out;
}

/* The group's settings that are among the changes, with these values. */
static struct words describe(const struct group *group, const struct vf_settings *changes,
			     const uint32_t *values)
{
	struct words words = { "" };

	for (enum vf_setting i = group->first; i <= group->last; i++) {
		const size_t used = strlen(words.text);

		if (!changes->present[i])
			continue;
		text_format(words.text + used, sizeof(words.text) - used, "%s%s=%s",
			    used ? " " : "", vf_setting_name(i), vf_value_text(i, values[i]).text);
	}
	return words;
}

/* What must be written is `present`. The other values are the current ones, to go along. */
static struct vf_settings find_changes(const struct vf_settings *wanted,
				       const struct vf_settings *now)
{
	struct vf_settings changes = { 0 };

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++) {
		changes.value[i] = wanted->present[i] ? wanted->value[i] : now->value[i];
		changes.present[i] = wanted->present[i] &&
				     (!now->present[i] || now->value[i] != wanted->value[i]);
	}
	if (changes.value[VF_VLAN_PROTO] == 0)
		changes.value[VF_VLAN_PROTO] = VF_PROTO_8021Q;
	/* A protocol without a tag means nothing, and writing it would send "vlan 0" unasked. */
	if (!wanted->present[VF_VLAN] && !changes.value[VF_VLAN] && !changes.value[VF_VLAN_QOS])
		changes.present[VF_VLAN_PROTO] = false;
	return changes;
}

static bool has_changes(const struct group *group, const struct vf_settings *changes)
{
	for (enum vf_setting i = group->first; i <= group->last; i++)
		if (changes->present[i])
			return true;
	return false;
}

static struct nl_msg *group_request(const struct vf *vf, const struct group *group,
				    const struct vf_settings *changes)
{
	const uint32_t *values = changes->value;

	switch (group->first) {
	case VF_VLAN:
		return vf_request_vlan(vf, values);
	case VF_MIN_TX_RATE:
		if (changes->present[VF_MIN_TX_RATE])
			return vf_request_rates(vf, values);
		return vf_request_number(vf, IFLA_VF_TX_RATE, values[VF_MAX_TX_RATE]);
	case VF_SPOOF_CHECK:
		return vf_request_number(vf, IFLA_VF_SPOOFCHK, values[VF_SPOOF_CHECK]);
	case VF_TRUST:
		return vf_request_number(vf, IFLA_VF_TRUST, values[VF_TRUST]);
	default:
		return vf_request_number(vf, IFLA_VF_LINK_STATE, values[VF_LINK_STATE]);
	}
}

/* What the driver does not report has to be taken on its word. */
static bool has_arrived(const struct group *group, const struct vf_settings *changes,
			const struct vf_settings *now)
{
	for (enum vf_setting i = group->first; i <= group->last; i++)
		if (changes->present[i] && now->present[i] && now->value[i] != changes->value[i])
			return false;
	return true;
}

/* For a driver that would skip the write of a new protocol. Another priority does not take the VF
 * off its VLAN meanwhile, and a driver that refuses priorities has no other protocol either. */
static void step_aside_from_tag(const struct vf *vf, const struct vf_settings *changes)
{
	struct vf_settings aside = *changes;

	if (changes->present[VF_VLAN] || changes->present[VF_VLAN_QOS])
		return;
	aside.value[VF_VLAN_QOS] ^= 1;
	(void)vf_send(vf, vf_request_vlan(vf, aside.value), NULL);
}

/* Keeps the state up to date for the next group. */
static int apply_group(const struct vf *vf, const struct group *group,
		       const struct vf_settings *settings, struct vf_state *state,
		       struct error *error)
{
	const struct vf_settings changes = find_changes(settings, &state->settings);
	const struct words asked = describe(group, &changes, changes.value);
	uint64_t deadline;
	int r;

	if (!has_changes(group, &changes))
		return 0;
	if (group->first == VF_VLAN && changes.value[VF_VLAN] && vf_traits(vf)->hides_vlan_proto)
		step_aside_from_tag(vf, &changes);
	r = vf_send(vf, group_request(vf, group, &changes), error);
	if (r < 0)
		return error_prefix(error, r, "driver %s refused %s", vf_driver_name(vf),
				    asked.text);

	deadline = settle_deadline();
	do {
		r = vf_read(vf, state, error);
		if (r < 0)
			return error_prefix(error, r, "driver %s did not confirm %s",
					    vf_driver_name(vf), asked.text);
		if (has_arrived(group, &changes, &state->settings))
			return 0;
	} while (clock_pause_before(deadline));
	return error_set(error, -EIO, "driver %s accepted %s but reports %s", vf_driver_name(vf),
			 asked.text, describe(group, &changes, state->settings.value).text);
}

/* What cannot be read has no baseline, so it could never be put back. */
static int refuse_unlisted(const struct vf *vf, const struct vf_settings *settings,
			   struct error *error)
{
	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (settings->present[i] && vf_setting_needs(i, settings->value[i]))
			return error_set(error, -EOPNOTSUPP,
					 "driver %s cannot do %s=%s: it does not set up its VFs",
					 vf_driver_name(vf), vf_setting_name(i),
					 vf_value_text(i, settings->value[i]).text);
	return 0;
}

int vf_apply(const struct vf *vf, const struct vf_settings *settings, struct error *error)
{
	const struct group all = { 0, VF_SETTING_COUNT - 1 };
	struct vf_state state;
	int first;

	if (!has_changes(&all, settings))
		return 0;
	first = vf_read(vf, &state, error);
	if (first < 0)
		return first;
	if (!vf_state_is_listed(&state))
		return refuse_unlisted(vf, settings, error);
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		const int r =
			apply_group(vf, &groups[i], settings, &state, first < 0 ? NULL : error);

		if (first == 0)
			first = r;
	}
	return first;
}

int vf_clear(const struct vf *vf, uint16_t link_type, int ifindex, struct error *error)
{
	const uint32_t defaults[VF_SETTING_COUNT] = {
		[VF_VLAN_PROTO] = VF_PROTO_8021Q,
		[VF_SPOOF_CHECK] = !driver_traits(vf->pf_driver, link_type)->spoof_check_starts_off,
	};
	struct vf_state state;
	int r = vf_read(vf, &state, error);

	if (r < 0)
		return r;
	memcpy(state.settings.value, defaults, sizeof(defaults));
	r = vf_apply(vf, &state.settings, error);
	return r < 0 ? r : vf_forget_mac(vf, ifindex, error);
}
