/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/pci/vf_message.h"

struct driver_traits;
struct error;

/* The PF's driver, to follow the word "driver" in a message. */
const char *vf_driver_name(const struct vf *vf);
/* As for Ethernet. InfiniBand has neither admin MACs nor VLANs. */
const struct driver_traits *vf_traits(const struct vf *vf);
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
/* Waits until the list has this VF or, with `whole`, all that the kernel lists. It stays empty if
 * the driver lists none. Clear it after a failure too.
 * -ENODEV: the PF has no such VF. -ERANGE: the kernel's list ends before it. */
int vf_list_await(const struct vf *vf, bool whole, struct vf_list *list, struct error *error);
/* With the same errors. Nothing is present if the driver lists no VFs. */
int vf_read(const struct vf *vf, struct vf_state *ret, struct error *error);

/* Writes the settings that are present and differ, retries a busy driver, and reads them back.
 * Tries them all, and returns the first error, which names the setting and the driver. */
int vf_apply(const struct vf *vf, const struct vf_settings *settings, struct error *error);
/* For a VF whose baseline is lost: writes what its driver gives a new one. */
int vf_clear(const struct vf *vf, uint16_t link_type, int ifindex, struct error *error);

/* vf_mac.c */

/* Brings the admin MAC (may be zero) and the MAC of the VF's link on the host to these values,
 * in whichever order the driver accepts. Writes nothing that is right already. Here and below, an
 * ifindex of 0 means that the VF has no link, and only the admin MAC is written. */
int vf_set_macs(const struct vf *vf, int ifindex, const struct hwaddr *admin_mac,
		const struct hwaddr *mac, struct error *error);

/* Gives the VF this MAC as both, for a workload. igb and ixgbe report a MAC that the VF chose as
 * its admin MAC, but bind the VF only to one that was written. So unlike vf_set_macs(), which is
 * right for restoring, this always writes the admin MAC. */
int vf_assign_mac(const struct vf *vf, int ifindex, const struct hwaddr *mac, struct error *error);

/* Leaves no admin MAC, and nothing from which the link would get its MAC back at a rebind. */
int vf_forget_mac(const struct vf *vf, int ifindex, struct error *error);

/* Whether an admin MAC that was written reads back. After zero, many drivers show the MAC that the
 * VF's link announces, which does not bind it. */
bool vf_admin_mac_is_back(const struct vf *vf, const struct hwaddr *is,
			  const struct hwaddr *written, const struct hwaddr *link_mac);

/* -EADDRINUSE: another VF of the PF, or the PF itself, has this MAC. */
int vf_check_mac_unused(const struct vf *vf, const struct hwaddr *mac, struct error *error);
