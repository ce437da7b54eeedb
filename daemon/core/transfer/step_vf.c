/* SPDX-License-Identifier: Apache-2.0 */
/* What is set through the PF, and the MAC, which has a part on each side. */
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/file.h>

#include "base/text.h"
#include "core/transfer/locate.h"
#include "core/transfer/steps.h"

struct vf transfer_vf(const struct transfer *transfer)
{
	return (struct vf){
		.host = transfer->host,
		.pf_ifindex = transfer->facts.pf_ifindex,
		.index = transfer->lease->hardware.vf_index,
		.pf_driver = transfer->facts.pf_driver,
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

static int write_settings(const struct transfer *transfer, const struct vf_settings *settings,
			  struct error *error)
{
	CLEANUP(fd_close) int lock = -1;
	const struct vf vf = transfer_vf(transfer);
	bool any = false;

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		any |= settings->present[i];
	if (!any || !transfer->lease->hardware.is_vf)
		return 0;
	lock = pf_lock(transfer->paths, transfer->lease->hardware.pf_pci, error);
	return lock < 0 ? lock : vf_apply(&vf, settings, error);
}

static int apply_settings(struct transfer *transfer, struct error *error)
{
	struct vf_settings settings = transfer->lease->settings.vf;

	if (transfer->lease->rate_in_books)
		settings.present[VF_MIN_TX_RATE] = false;
	return write_settings(transfer, &settings, error);
}

static int restore_settings(struct transfer *transfer, struct error *error)
{
	return write_settings(transfer, &transfer->lease->baseline->vf.settings, error);
}

/* Before the MAC step, so that it is undone after it: Intel's drivers take the old MAC back only
 * while the VF is still trusted. */
const struct step step_vf = { "vf", apply_settings, restore_settings, UNDO_HOME };

/* With no admin MAC to restore, the MAC is a tenant's, and becomes the admin MAC too. */
static int write_macs(struct transfer *transfer, const struct hwaddr *admin_mac,
		      const struct hwaddr *mac, struct error *error)
{
	CLEANUP(fd_close) int lock = -1;
	const struct hardware *hardware = &transfer->lease->hardware;
	const struct vf vf = transfer_vf(transfer);
	const struct link *link = &transfer->link;
	const bool differs = link->ifindex && !hwaddr_equal(&link->mac, mac);
	int r = 0;

	if (differs && (link->flags & IFF_UP))
		r = link_set_up(transfer->host, link->ifindex, false, error);
	if (r < 0 || (!differs && !hardware->is_vf))
		return r;
	if (!hardware->is_vf) {
		r = link_set_mac(transfer->host, link->ifindex, mac, error);
		if (r < 0)
			error_prefix(error, r, "driver %s refused mac=%s", hardware->driver,
				     hwaddr_text(mac).text);
		return r;
	}
	lock = pf_lock(transfer->paths, hardware->pf_pci, error);
	if (lock < 0)
		return lock;
	if (admin_mac)
		return vf_set_macs(&vf, link->ifindex, admin_mac, mac, error);
	r = vf_check_mac_unused(&vf, mac, error);
	return r < 0 ? r : vf_assign_mac(&vf, link->ifindex, mac, error);
}

static int apply_mac(struct transfer *transfer, struct error *error)
{
	const struct lease *lease = transfer->lease;

	if (lease->settings.mac.length)
		return write_macs(transfer, NULL, &lease->settings.mac, error);
	/* A link that is put back has the MAC that its peers know, whether or not one was asked. */
	if (lease->delivered && hwaddr_is_unicast_mac(&lease->pod_mac) &&
	    !hwaddr_equal(&transfer->link.mac, &lease->pod_mac))
		return write_macs(transfer, NULL, &lease->pod_mac, error);
	/* On Linux 6.1, putting a zero admin MAC back makes igb forget the link's own MAC too, and
	 * the VF gets no unicast until it has told the PF again. To other drivers this is no news.
	 */
	if (lease->hardware.is_vf && transfer->link.ifindex &&
	    hwaddr_is_unicast_mac(&transfer->link.mac) &&
	    hwaddr_is_zero(&lease->baseline->vf.admin_mac))
		link_set_mac(transfer->host, transfer->link.ifindex, &transfer->link.mac, NULL);
	return 0;
}

static int restore_mac(struct transfer *transfer, struct error *error)
{
	const struct baseline *baseline = transfer->lease->baseline;

	/* An IPoIB address follows from the port's GUID, and cannot be set. */
	if (transfer->lease->hardware.link_type == ARPHRD_INFINIBAND)
		return 0;
	return write_macs(transfer, &baseline->vf.admin_mac, &baseline->mac, error);
}

const struct step step_mac = { "mac", apply_mac, restore_mac, UNDO_HOME };
