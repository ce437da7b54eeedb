/* SPDX-License-Identifier: Apache-2.0 */
/* A VF's two MACs: the admin MAC that its PF has for it, and that of its link. */
#include <sys/random.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/link/link.h"
#include "kernel/pci/vf.h"
#include "model/driver.h"

#define MAC_MULTICAST 0x01
#define MAC_LOCAL 0x02

struct macs {
	struct hwaddr admin;
	struct hwaddr link;
	bool trusted;
	struct hwaddr own; /* wanted: the link's, even where it cannot be set; may be none */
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

bool vf_admin_mac_is_back(const struct vf *vf, const struct hwaddr *is,
			  const struct hwaddr *written, const struct hwaddr *link_mac)
{
	if (is->length == 0 || hwaddr_equal(is, written))
		return true;
	if (!hwaddr_is_zero(written))
		return false;
	if (link_mac->length == 0)
		return hwaddr_is_zero(is) || vf_traits(vf)->keeps_chosen_mac;
	return hwaddr_is_zero(is) ||
	       (!vf_traits(vf)->admin_mac_is_exact && hwaddr_equal(is, link_mac));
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

/* The link goes first, because Intel's VFs take no MAC while an admin MAC is set. A refusal is not
 * final: other drivers take only the admin MAC, so settle_macs() tries once that is written. */
static void offer_link_mac(const struct vf *vf, int ifindex, const struct macs *now,
			   const struct macs *wanted, bool *bind)
{
	const struct hwaddr zero = { .length = now->admin.length };
	const bool has_admin = !hwaddr_is_zero(&now->admin);

	/* A trusted VF takes the MAC in spite of an admin MAC, but would stay bound afterwards. */
	if (!(has_admin && now->trusted && !admin_is_right(now, wanted))) {
		const int r = link_set_mac(vf->host, ifindex, &wanted->link, NULL);

		if (r >= 0 || link_may_be_resetting(r) || !has_admin)
			return;
	}
	if (write_admin_mac(vf, &zero, NULL) < 0)
		return;
	/* An admin MAC that was only in the way must bind the VF again. */
	if (admin_is_right(now, wanted))
		*bind = true;
	(void)link_set_mac(vf->host, ifindex, &wanted->link, NULL);
}

/* The link may follow the admin MAC late, never, or get a random MAC from the reset. */
static int settle_macs(const struct vf *vf, int ifindex, const struct macs *wanted,
		       struct error *error)
{
	const uint64_t deadline = clock_now_usec() + LINK_RESET_USEC;
	struct macs now;
	int r;

	do {
		r = read_macs(vf, ifindex, &now, error);
		if (r < 0)
			return r;
		if (link_is_right(&now, wanted) &&
		    vf_admin_mac_is_back(vf, &now.admin, &wanted->admin,
					 ifindex > 0 ? &now.link : &wanted->own))
			return 0;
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

static int change_macs(const struct vf *vf, int ifindex, const struct macs *wanted, struct macs now,
		       bool bind, struct error *error)
{
	int r = 0;

	if (!link_is_right(&now, wanted)) {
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
	const struct macs wanted = { .admin = *admin_mac,
				     .link = link_mac(ifindex, mac),
				     .own = *mac };
	struct macs now;
	const int r = read_macs(vf, ifindex, &now, error);

	return r < 0 ? r : change_macs(vf, ifindex, &wanted, now, false, error);
}

static int give_random_mac(const struct vf *vf, int ifindex)
{
	struct hwaddr mac = { .length = 6 };

	if (getrandom(mac.bytes, mac.length, 0) < 0)
		return -errno;
	mac.bytes[0] = (mac.bytes[0] & ~MAC_MULTICAST) | MAC_LOCAL;
	return link_set_mac(vf->host, ifindex, &mac, NULL);
}

/* The admin MAC goes first, and must be new to the driver. Writing zero before it would not do for
 * a VF with a link, which announces its MAC again at any moment after that. A link that refuses
 * another MAC is bound already. */
static int assign_admin_first(const struct vf *vf, int ifindex, const struct macs *now,
			      const struct macs *wanted, struct error *error)
{
	int r = 0;

	if (ifindex > 0 && (link_is_right(now, wanted) || admin_is_right(now, wanted)))
		(void)give_random_mac(vf, ifindex);
	else if (admin_is_right(now, wanted))
		r = write_admin_mac(vf, &(struct hwaddr){ .length = now->admin.length }, error);
	if (r == 0)
		r = write_admin_mac(vf, &wanted->admin, error);
	return r < 0 ? r : settle_macs(vf, ifindex, wanted, error);
}

int vf_assign_mac(const struct vf *vf, int ifindex, const struct hwaddr *mac, struct error *error)
{
	const struct macs wanted = { .admin = *mac, .link = link_mac(ifindex, mac) };
	struct macs now;
	const int r = read_macs(vf, ifindex, &now, error);

	if (r < 0)
		return r;
	if (ifindex <= 0 && now.admin.length == 0)
		return error_set(error, -EOPNOTSUPP,
				 "driver %s cannot do mac=%s for a VF without a link",
				 vf_driver_name(vf), hwaddr_text(mac).text);
	if (vf_traits(vf)->skips_same_admin_mac)
		return assign_admin_first(vf, ifindex, &now, &wanted, error);
	return change_macs(vf, ifindex, &wanted, now, true, error);
}

/* A link that kept the MAC would announce it, and get it back from the PF after a rebind. */
int vf_forget_mac(const struct vf *vf, int ifindex, struct error *error)
{
	const struct hwaddr zero = { .length = 6 }, none = { 0 };
	struct vf_state state;
	int r = vf_set_macs(vf, ifindex, &zero, &none, error);

	if (r < 0 || ifindex <= 0 || vf_traits(vf)->admin_mac_is_exact)
		return r;
	r = vf_read(vf, &state, error);
	if (r < 0 || state.admin_mac.length == 0 || give_random_mac(vf, ifindex) < 0)
		return r;
	return vf_set_macs(vf, ifindex, &zero, &none, error);
}

int vf_check_mac_unused(const struct vf *vf, const struct hwaddr *mac, struct error *error)
{
	CLEANUP(vf_list_clear) struct vf_list list = { 0 };
	int r;

	if (hwaddr_is_zero(mac))
		return 0;
	r = vf_list_await(vf, true, &list, error);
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
