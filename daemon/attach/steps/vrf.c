/* SPDX-License-Identifier: Apache-2.0 */
/* Joining a VRF, which the workload's first interface with it makes and its last removes. */
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "attach/bond_leg.h"
#include "attach/steps.h"
#include "kernel/ip/ip_message.h"
#include "kernel/ip/ip_route.h"
#include "kernel/link/masters.h"

/* Behind any route of a routing daemon, by the convention of the kernel's manual. */
#define LAST_RESORT_METRIC 4278198272U

/* Without it, what the VRF has no route for would go on to the main table and leave by eth0. */
static struct ip_route last_resort(const struct vrf *vrf, uint8_t family)
{
	return (struct ip_route){ .to.ip.family = family,
				  .table = vrf->table,
				  .metric = LAST_RESORT_METRIC,
				  .type = RTN_UNREACHABLE,
				  .protocol = RTPROT_BOOT,
				  .valid_until_sec = IP_FOREVER };
}

static int add_last_resort(struct netlink *pod, const struct vrf *vrf, uint8_t family,
			   struct error *error)
{
	const struct ip_route route = last_resort(vrf, family);
	const int r = ip_route_add(pod, &route, NLM_F_EXCL, error);

	/* The kernel or the workload may be without IPv6. */
	return r == -EEXIST || (family == AF_INET6 && (r == -EOPNOTSUPP || r == -EACCES)) ? 0 : r;
}

static void remove_last_resort(struct netlink *pod, const struct vrf *vrf, uint8_t family)
{
	const struct ip_route route = last_resort(vrf, family);

	ip_route_remove(pod, &route, NULL);
}

/* Before the link is up and has addresses, since joining sets it down and up again. */
static int join(struct lease_op *op, struct error *error)
{
	const struct vrf *vrf = &op->lease->settings.options.vrf;
	CLEANUP(fd_close) int lock = -1;
	int r;

	if (!vrf->table)
		return 0;
	lock = pf_lock(op->paths, "vrf", error);
	r = lock < 0 ? lock : master_add_vrf(op->pod, vrf, error);
	if (r == 0)
		r = link_set_up(op->pod, vrf_ifindex(vrf), true, error);
	if (r == 0)
		r = add_last_resort(op->pod, vrf, AF_INET, error);
	if (r == 0)
		r = add_last_resort(op->pod, vrf, AF_INET6, error);
	if (r < 0)
		return r;
	r = master_set(op->pod, lease_op_ifindex(op), vrf_ifindex(vrf), error);
	return r < 0 ? error_prefix(error, r, "cannot join the VRF %s", vrf->name) : 0;
}

/* Down first, or its routes would show in the main table for a moment. */
static int step_out(const struct lease_op *op, const struct vrf *vrf, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	int r;

	if ((op->at != op->pod && !op->lease->settings.bond.leg) ||
	    link_get(op->pod, lease_op_ifindex(op), &link, NULL) < 0 ||
	    link.master != vrf_ifindex(vrf))
		return 0;
	r = link_set_up(op->pod, link.ifindex, false, error);
	return r < 0 ? r : master_set(op->pod, link.ifindex, 0, error);
}

static int leave(struct lease_op *op, struct error *error)
{
	const struct vrf *vrf = &op->lease->settings.options.vrf;
	CLEANUP(fd_close) int lock = -1;
	int r;

	if (!vrf->table || !op->pod || bond_stays(op->lease))
		return 0;
	r = step_out(op, vrf, error);
	/* Sockets are bound to the VRF, so it stays for a link that is being put back. */
	if (r == 0 && op->lease->phase != LEASE_ATTACHING) {
		lock = pf_lock(op->paths, "vrf", error);
		r = lock < 0 ? lock : master_count_links(op->pod, vrf_ifindex(vrf), error);
		if (r == 0) {
			remove_last_resort(op->pod, vrf, AF_INET);
			remove_last_resort(op->pod, vrf, AF_INET6);
			r = master_remove(op->pod, vrf_ifindex(vrf), error);
		}
	}
	return r < 0 ? error_prefix(error, r, "cannot leave the VRF %s", vrf->name) : 0;
}

const struct step step_vrf = { .name = "vrf", .apply = join, .undo = leave };
