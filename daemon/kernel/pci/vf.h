/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/pci/vf_message.h"

struct error;

/* The PF's driver, to follow the word "driver" in a message. */
const char *vf_driver_name(const struct vf *vf);
/* Sends a request to the PF, and retries a busy driver. Frees the request, which may be NULL for
 * lack of memory. */
int vf_send(const struct vf *vf, struct nl_msg *request, struct error *error);

/* Returned by value: a setting's value as messages have it, such as "on" or "802.1ad". */
struct vf_value_text {
	char text[16];
};

struct vf_value_text vf_value_text(enum vf_setting setting, uint32_t value);

/* One request for all of a PF's VFs, which does not wait for those that are being reset. */
int vf_list_read(struct netlink *host, int pf_ifindex, struct vf_list *list, struct error *error);
/* -ENODEV: the PF has no such VF. */
int vf_read(const struct vf *vf, struct vf_state *ret, struct error *error);

/* Writes the settings that are present and differ, retries a busy driver, and reads them back.
 * Tries them all, and returns the first error, which names the setting and the driver. */
int vf_apply(const struct vf *vf, const struct vf_settings *settings, struct error *error);

/* Brings the admin MAC (may be zero) and the MAC of the VF's link on the host to these values,
 * in whichever order the driver accepts. Writes nothing that is right already. Here and below, an
 * ifindex of 0 means that the VF has no link, and only the admin MAC is written. */
int vf_set_macs(const struct vf *vf, int ifindex, const struct hwaddr *admin_mac,
		const struct hwaddr *mac, struct error *error);

/* Gives the VF this MAC as both, for a workload. igb and ixgbe report a MAC that the VF chose as
 * its admin MAC, but bind the VF only to one that was written. So unlike vf_set_macs(), which is
 * right for restoring, this always writes the admin MAC. */
int vf_assign_mac(const struct vf *vf, int ifindex, const struct hwaddr *mac, struct error *error);

/* -EADDRINUSE: another VF of the PF, or the PF itself, has this MAC. */
int vf_check_mac_unused(const struct vf *vf, const struct hwaddr *mac, struct error *error);
