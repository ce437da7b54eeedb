/* SPDX-License-Identifier: Apache-2.0 */
/* What is set through the PF, and the MAC, which has a part on each side. */
#include <fcntl.h>
#include <limits.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/file.h>

#include "attach/drift.h"
#include "attach/locate.h"
#include "attach/steps.h"
#include "base/text.h"

#define IPOIB_LENGTH 20
#define IPOIB_GUID_AT 12

struct vf lease_op_vf(const struct lease_op *op)
{
	return (struct vf){
		.host = op->host,
		.pf_ifindex = op->info.pf_ifindex,
		.index = op->lease->hardware.vf_index,
		.pf_driver = op->info.pf_driver,
	};
}

int pf_lock(const struct paths *paths, const char *pf_pci, struct error *error)
{
	CLEANUP(fd_close) int fd = -1;
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/pf-%s.lock", paths->runtime_dir, pf_pci);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || flock(fd, LOCK_EX) < 0)
		return error_errno(error, -errno, "cannot lock %s", path);
	return TAKE_FD(fd);
}

/* Before its port's GUID, the address has a queue pair's number, which a new link need not keep. */
static bool is_same_ipoib_port(const struct hwaddr *a, const struct hwaddr *b)
{
	return a->length == IPOIB_LENGTH && b->length == IPOIB_LENGTH &&
	       memcmp(a->bytes + IPOIB_GUID_AT, b->bytes + IPOIB_GUID_AT,
		      IPOIB_LENGTH - IPOIB_GUID_AT) == 0;
}

static int compare_macs(const char *what, const struct hwaddr *is, const struct hwaddr *was,
			struct error *error)
{
	if (hwaddr_equal(is, was) || is_same_ipoib_port(is, was))
		return 0;
	return error_set(error, -EUCLEAN, "its %s is %s, not %s", what, hwaddr_text(is).text,
			 hwaddr_text(was).text);
}

static int save_settings(const struct lease_op *op, struct baseline *baseline, struct error *error)
{
	const struct vf vf = lease_op_vf(op);

	return op->lease->hardware.is_vf ? vf_read(&vf, &baseline->vf, error) : 0;
}

static bool rates_differ(const struct vf *vf, const struct vf_settings *wanted)
{
	struct vf_state now;

	if (vf_read(vf, &now, NULL) < 0)
		return false;
	for (enum vf_setting i = VF_MIN_TX_RATE; i <= VF_MAX_TX_RATE; i++)
		if (wanted->present[i] && now.settings.value[i] != wanted->value[i])
			return true;
	return false;
}

static int write_settings(struct lease_op *op, const struct vf_settings *settings,
			  struct error *error)
{
	CLEANUP(fd_close) int lock = -1;
	const struct vf vf = lease_op_vf(op);
	bool any = false;
	int r;

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		any |= settings->present[i];
	if (!any || !op->lease->hardware.is_vf)
		return 0;
	lock = pf_lock(op->paths, op->lease->hardware.pf_pci, error);
	r = lock < 0 ? lock : vf_apply(&vf, settings, error);
	/* Drivers hold a rate, even none, against the link's speed. */
	op->needs_carrier = r == -EINVAL && op->info.no_carrier && rates_differ(&vf, settings);
	if (op->needs_carrier)
		error_prefix(error, r, "its rates cannot be set while its PF %s has no carrier",
			     op->lease->hardware.pf_name);
	return r;
}

/* Firmware may leave a new InfiniBand VF's port down. It becomes a setting of the lease, so that
 * drift does not put the baseline's back. */
static void default_link_state(struct lease *lease)
{
	struct vf_settings *settings = &lease->settings.vf;

	if (lease->hardware.link_type != ARPHRD_INFINIBAND || settings->present[VF_LINK_STATE] ||
	    lease->baseline->vf.settings.value[VF_LINK_STATE] != IFLA_VF_LINK_STATE_DISABLE)
		return;
	settings->present[VF_LINK_STATE] = true;
	settings->value[VF_LINK_STATE] = IFLA_VF_LINK_STATE_AUTO;
}

static int apply_settings(struct lease_op *op, struct error *error)
{
	struct vf_settings settings;

	default_link_state(op->lease);
	settings = op->lease->settings.vf;
	if (op->lease->rate_by_admission)
		settings.present[VF_MIN_TX_RATE] = false;
	return write_settings(op, &settings, error);
}

static int restore_settings(struct lease_op *op, struct error *error)
{
	struct vf_settings settings = op->lease->baseline->vf.settings;

	/* The driver does not tell which protocol it was, or is. */
	if (settings.present[VF_VLAN] && !settings.present[VF_VLAN_PROTO] &&
	    settings_vf(&op->lease->settings, VF_VLAN_PROTO) == VF_PROTO_8021AD) {
		settings.present[VF_VLAN_PROTO] = true;
		settings.value[VF_VLAN_PROTO] = VF_PROTO_8021Q;
	}
	return write_settings(op, &settings, error);
}

static int verify_settings(struct lease_op *op, struct error *error)
{
	const struct vf_state *was = &op->lease->baseline->vf;
	const struct vf vf = lease_op_vf(op);
	struct vf_state is;
	int r;

	if (!op->lease->hardware.is_vf)
		return 0;
	r = vf_read(&vf, &is, error);
	if (r < 0)
		return r;
	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (was->settings.present[i] && is.settings.present[i] &&
		    is.settings.value[i] != was->settings.value[i])
			return error_set(error, -EUCLEAN, "its %s is %u, not %u",
					 vf_setting_name(i), is.settings.value[i],
					 was->settings.value[i]);
	if (vf_admin_mac_is_back(&vf, &is.admin_mac, &was->admin_mac, &op->lease->baseline->mac))
		return 0;
	return compare_macs("admin MAC", &is.admin_mac, &was->admin_mac, error);
}

/* Before the MAC step, so that it is undone after it: Intel's drivers take the old MAC back only
 * while the VF is still trusted. */
const struct step step_vf = {
	.name = "vf",
	.save = save_settings,
	.apply = apply_settings,
	.undo = restore_settings,
	.verify = verify_settings,
	.undo_place = UNDO_ON_HOST,
};

static int save_mac(const struct lease_op *op, struct baseline *baseline, struct error *error)
{
	(void)error;
	baseline->mac = op->link.mac;
	return 0;
}

/* With no admin MAC to restore, the MAC is a workload's, and becomes the admin MAC too. */
static int write_macs(struct lease_op *op, const struct hwaddr *admin_mac, const struct hwaddr *mac,
		      struct error *error)
{
	CLEANUP(fd_close) int lock = -1;
	const struct hardware *hardware = &op->lease->hardware;
	const struct vf vf = lease_op_vf(op);
	const struct link *link = &op->link;
	const bool differs = link->ifindex && !hwaddr_equal(&link->mac, mac);
	int r = 0;

	if (differs && (link->flags & IFF_UP))
		r = link_set_up(op->host, link->ifindex, false, error);
	if (r < 0 || (!differs && !hardware->is_vf))
		return r;
	if (!hardware->is_vf) {
		r = link_set_mac(op->host, link->ifindex, mac, error);
		if (r < 0)
			error_prefix(error, r, "driver %s refused mac=%s", hardware->driver,
				     hwaddr_text(mac).text);
		return r;
	}
	lock = pf_lock(op->paths, hardware->pf_pci, error);
	if (lock < 0)
		return lock;
	if (admin_mac)
		return vf_set_macs(&vf, link->ifindex, admin_mac, mac, error);
	r = vf_check_mac_unused(&vf, mac, error);
	return r < 0 ? r : vf_assign_mac(&vf, link->ifindex, mac, error);
}

/* The two MACs must agree. An admin MAC that the host has set is the one that is meant. */
static int pass_spoof_check(struct lease_op *op, struct error *error)
{
	const struct hwaddr *admin_mac = &op->lease->baseline->vf.admin_mac;
	const struct hwaddr *mac = hwaddr_is_zero(admin_mac) ? &op->link.mac : admin_mac;

	if (!hwaddr_is_unicast_mac(mac))
		return error_set(
			error, -EINVAL,
			"with spoofChk, driver %s drops all that a VF without a MAC sends; give it a mac",
			op->info.pf_driver);
	return write_macs(op, NULL, mac, error);
}

static int apply_mac(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;

	if (lease->settings.mac.length)
		return write_macs(op, NULL, &lease->settings.mac, error);
	/* A link that is reattached has the MAC that its peers know, whether or not one was asked.
	 */
	if (lease->was_attached && !bond_sets_macs(&lease->settings.bond) &&
	    hwaddr_is_unicast_mac(&lease->pod_mac) && !hwaddr_equal(&op->link.mac, &lease->pod_mac))
		return write_macs(op, NULL, &lease->pod_mac, error);
	if (spoof_check_needs_mac(lease, op->info.pf_driver))
		return pass_spoof_check(op, error);
	/* On Linux 6.1, putting a zero admin MAC back makes igb forget the link's own MAC too, and
	 * the VF gets no unicast until it has told the PF again. To other drivers this is no news.
	 */
	if (lease->hardware.is_vf && op->link.ifindex && hwaddr_is_unicast_mac(&op->link.mac) &&
	    lease->baseline->vf.admin_mac.length && hwaddr_is_zero(&lease->baseline->vf.admin_mac))
		link_set_mac(op->host, op->link.ifindex, &op->link.mac, NULL);
	return 0;
}

static int restore_mac(struct lease_op *op, struct error *error)
{
	const struct baseline *baseline = op->lease->baseline;

	/* An IPoIB address follows from the port's GUID, and cannot be set. */
	if (op->lease->hardware.link_type == ARPHRD_INFINIBAND)
		return 0;
	return write_macs(op, &baseline->vf.admin_mac, &baseline->mac, error);
}

/* Without a link, both are empty. */
static int verify_mac(struct lease_op *op, struct error *error)
{
	return compare_macs("MAC", &op->link.mac, &op->lease->baseline->mac, error);
}

const struct step step_mac = {
	.name = "mac",
	.save = save_mac,
	.apply = apply_mac,
	.undo = restore_mac,
	.verify = verify_mac,
	.undo_place = UNDO_ON_HOST,
};
