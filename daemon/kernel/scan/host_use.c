/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/scan/host_use.h"

#include "base/text.h"
#include "kernel/link/uppers.h"
#include "kernel/scan/scan.h"

/* Evaluates to true. */
#define REFUSE(device, ...) (TEXT_FORMAT((device)->host_use, __VA_ARGS__), true)

/* For kernels that do not say. */
static bool is_immovable_kind(const char *kind)
{
	return text_equal(kind, "bridge") || text_equal(kind, "bond") || text_equal(kind, "team") ||
	       text_equal(kind, "vrf");
}

static bool refuse_for_ties(struct device_info *device, const struct tied_link *tied)
{
	if (tied->default_route)
		return REFUSE(device, "it carries a default route");
	if (tied->link->master)
		return REFUSE(device, "it is enslaved to %s",
			      tied->master ? tied->master->name : "another link");
	if (tied->upper)
		return REFUSE(device, "it has the %s %s above it%s", tied->upper->kind,
			      tied->upper->name,
			      tied->upper->nsid >= 0 ? ", in another namespace" : "");
	if (tied->port)
		return REFUSE(device, "it is the master of %s", tied->port->name);
	/* The kernel would delete it, and its routes with it. */
	if (tied->vxlan)
		return REFUSE(device, "it has the vxlan %s above it", tied->vxlan->name);
	if (tied->hold)
		return REFUSE(device, "%s", tied->hold);
	return false;
}

static bool refuse_for_sriov(struct device_info *device)
{
	const struct hardware *hardware = &device->hardware;

	if (device->switchdev && hardware->is_vf)
		return REFUSE(device, "its PF %s is in switchdev mode",
			      hardware->pf_name[0] ? hardware->pf_name : hardware->pf_pci);
	if (device->switchdev)
		return REFUSE(device, "it is in switchdev mode");
	if (device->num_vfs > 0)
		return REFUSE(device, "it is a PF with %u VF%s", device->num_vfs,
			      device->num_vfs == 1 ? "" : "s");
	if (hardware->is_vf && device->pf_ifindex == 0)
		return REFUSE(device, "its PF %s has no link on the host", hardware->pf_pci);
	return false;
}

static bool refuse_for_nature(struct device_info *device, const struct tied_link *tied)
{
	if (tied->sibling)
		return REFUSE(device, "it has several links, such as %s and %s", tied->link->name,
			      tied->sibling->name);
	if (tied->link->immovable || is_immovable_kind(tied->link->kind))
		return REFUSE(device, "it cannot move to another namespace");
	return false;
}

bool tied_link_in_use(const struct tied_link *tied)
{
	return tied->default_route || tied->addressed || tied->link->master || tied->port ||
	       tied->upper || tied->vxlan || tied->hold;
}

void host_use_decide(struct device_info *device, const struct tied_link *tied)
{
	device->host_use[0] = '\0';
	if (!tied) {
		device->in_use = device->hardware.driver[0] != '\0';
		refuse_for_sriov(device);
		return;
	}
	device->in_use = tied_link_in_use(tied);
	if (!refuse_for_ties(device, tied) && !refuse_for_sriov(device))
		refuse_for_nature(device, tied);
}
