/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/vf.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/message.h"

/* Intel's drivers reset a VF in the background after most changes, and are busy meanwhile. */
#define SETTLE_USEC (5 * USEC_PER_SEC)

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
	return clock_now_usec() + SETTLE_USEC;
}

static bool is_busy(int r)
{
	return r == -EBUSY || r == -EAGAIN;
}

const char *vf_driver_name(const struct vf *vf)
{
	return vf->pf_driver && vf->pf_driver[0] ? vf->pf_driver : "of the PF";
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

/* Waits until the list has this VF or, with `whole`, all of them. Clear it after a failure too. */
static int read_list(const struct vf *vf, bool whole, struct vf_list *list, struct error *error)
{
	const uint64_t deadline = settle_deadline();
	int r;

	do {
		r = vf_list_read(vf->host, vf->pf_ifindex, list, error);
		if (r < 0)
			continue;
		if (vf->index >= list->total)
			return error_set(error, -ENODEV, "the PF has no VF %u", vf->index);
		if (whole ? list->count == list->total : vf_list_find(list, vf->index) != NULL)
			return 0;
		r = error_set(error, -EAGAIN, "driver %s lists only %zu of %u", vf_driver_name(vf),
			      list->count, list->total);
	} while (is_busy(r) && clock_pause_before(deadline));
	return error_prefix(error, r, "cannot read the PF's VFs");
}

int vf_read(const struct vf *vf, struct vf_state *ret, struct error *error)
{
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };
	const int r = read_list(vf, false, &list, error);

	if (r < 0)
		return r;
	*ret = *vf_list_find(&list, vf->index);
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
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		const int r =
			apply_group(vf, &groups[i], settings, &state, first < 0 ? NULL : error);

		if (first == 0)
			first = r;
	}
	return first;
}

struct macs {
	struct hwaddr admin;
	struct hwaddr link;
	bool trusted;
};

static int read_macs(const struct vf *vf, int ifindex, struct macs *ret, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	struct vf_state state;
	int r;

	r = vf_read(vf, &state, error);
	if (r >= 0 && ifindex > 0)
		r = link_get(vf->host, ifindex, &link, error);
	if (r < 0)
		return r;
	*ret = (struct macs){ .admin = state.admin_mac,
			      .link = link.mac,
			      .trusted = state.settings.value[VF_TRUST] };
	return 0;
}

static bool admin_is_right(const struct macs *now, const struct macs *wanted)
{
	return now->admin.length == 0 || hwaddr_equal(&now->admin, &wanted->admin) ||
	       (hwaddr_is_zero(&now->admin) && hwaddr_is_zero(&wanted->admin));
}

static bool link_is_right(const struct macs *now, const struct macs *wanted)
{
	return wanted->link.length == 0 || hwaddr_equal(&now->link, &wanted->link);
}

static int write_admin_mac(const struct vf *vf, const struct hwaddr *mac, struct error *error)
{
	const int r = vf_send(vf, vf_request_mac(vf, mac), error);

	if (r < 0)
		return error_prefix(error, r, "driver %s refused mac=%s", vf_driver_name(vf),
				    hwaddr_text(mac).text);
	return 0;
}

static int write_link_mac(const struct vf *vf, int ifindex, const struct hwaddr *mac,
			  struct error *error)
{
	const uint64_t deadline = settle_deadline();
	int r;

	do
		r = link_set_mac(vf->host, ifindex, mac, error);
	while (is_busy(r) && clock_pause_before(deadline));
	return r;
}

/* The link goes first, because Intel's VFs take no MAC while an admin MAC is set. A refusal is not
 * final: other drivers take only the admin MAC, so settle_macs() tries once that is written. */
static void offer_link_mac(const struct vf *vf, int ifindex, const struct macs *now,
			   const struct macs *wanted, bool *bind)
{
	const struct hwaddr zero = { .length = now->admin.length };
	const bool has_admin = !hwaddr_is_zero(&now->admin);

	/* A trusted VF takes the MAC in spite of an admin MAC, but would stay bound afterwards. */
	if (!(has_admin && now->trusted && !admin_is_right(now, wanted))) {
		const int r = write_link_mac(vf, ifindex, &wanted->link, NULL);

		if (r >= 0 || is_busy(r) || !has_admin)
			return;
	}
	if (write_admin_mac(vf, &zero, NULL) < 0)
		return;
	/* An admin MAC that was only in the way must bind the VF again. */
	if (admin_is_right(now, wanted))
		*bind = true;
	(void)write_link_mac(vf, ifindex, &wanted->link, NULL);
}

/* The link may follow the admin MAC late, never, or get a random MAC from the reset. */
static int settle_macs(const struct vf *vf, int ifindex, const struct macs *wanted,
		       struct error *error)
{
	const uint64_t deadline = settle_deadline();
	struct macs now;
	int r;

	do {
		r = read_macs(vf, ifindex, &now, error);
		if (r < 0 || (link_is_right(&now, wanted) && admin_is_right(&now, wanted)))
			return r;
		if (!link_is_right(&now, wanted))
			r = link_set_mac(vf->host, ifindex, &wanted->link, error);
	} while (clock_pause_before(deadline));

	if (r < 0)
		return error_prefix(error, r, "the VF of driver %s refused mac=%s",
				    vf_driver_name(vf), hwaddr_text(&wanted->link).text);
	return error_set(error, -EIO,
			 "driver %s accepted mac=%s with admin MAC %s but reports %s with %s",
			 vf_driver_name(vf), hwaddr_text(&wanted->link).text,
			 hwaddr_text(&wanted->admin).text, hwaddr_text(&now.link).text,
			 hwaddr_text(&now.admin).text);
}

static int change_macs(const struct vf *vf, int ifindex, const struct macs *wanted, bool bind,
		       struct error *error)
{
	struct macs now;
	int r = read_macs(vf, ifindex, &now, error);

	if (r >= 0 && !link_is_right(&now, wanted)) {
		offer_link_mac(vf, ifindex, &now, wanted, &bind);
		r = read_macs(vf, ifindex, &now, error);
	}
	if (r < 0)
		return r;

	if (!admin_is_right(&now, wanted) || (bind && now.admin.length > 0))
		r = write_admin_mac(vf, &wanted->admin, error);
	else if (link_is_right(&now, wanted))
		return 0;
	return r < 0 ? r : settle_macs(vf, ifindex, wanted, error);
}

static struct hwaddr link_mac(int ifindex, const struct hwaddr *mac)
{
	return ifindex > 0 ? *mac : (struct hwaddr){ 0 };
}

int vf_set_macs(const struct vf *vf, int ifindex, const struct hwaddr *admin_mac,
		const struct hwaddr *mac, struct error *error)
{
	const struct macs wanted = { .admin = *admin_mac, .link = link_mac(ifindex, mac) };

	return change_macs(vf, ifindex, &wanted, false, error);
}

int vf_assign_mac(const struct vf *vf, int ifindex, const struct hwaddr *mac, struct error *error)
{
	const struct macs wanted = { .admin = *mac, .link = link_mac(ifindex, mac) };

	return change_macs(vf, ifindex, &wanted, true, error);
}

int vf_check_mac_unused(const struct vf *vf, const struct hwaddr *mac, struct error *error)
{
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };
	int r;

	if (hwaddr_is_zero(mac))
		return 0;
	r = read_list(vf, true, &list, error);
	if (r < 0)
		return r;
	if (hwaddr_equal(mac, &list.pf_mac))
		return error_set(error, -EADDRINUSE, "MAC %s is the PF's own",
				 hwaddr_text(mac).text);
	for (size_t i = 0; i < list.count; i++) {
		const struct vf_entry *other = &list.items[i];

		if (other->index != vf->index && hwaddr_equal(mac, &other->state.admin_mac))
			return error_set(error, -EADDRINUSE, "MAC %s is in use by VF %u of the PF",
					 hwaddr_text(mac).text, other->index);
	}
	return 0;
}
