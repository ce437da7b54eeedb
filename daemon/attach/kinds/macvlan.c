/* SPDX-License-Identifier: Apache-2.0 */
/* The link of a share of an Ethernet HCA. RoCE needs one, to have an address and so a GID. */
#include "attach/locate.h"
#include "attach/kind_ops.h"
#include "kernel/link/macvlan.h"

static int add(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	int r = macvlan_add(op->host, op->info.ifindex, op->netns_fd, lease->settings.name,
			    &lease->pod_mac, lease->settings.mtu, error);

	if (r == -EEXIST)
		return error_set(error, r, "the workload has a link named %s already",
				 lease->settings.name);
	lease->pod_ifindex = 0;
	if (r == 0)
		r = locate_in_pod(op, error);
	if (r < 0)
		return r;
	lease->pod_ifindex = (uint32_t)op->link.ifindex;
	return step_mark.apply(op, error);
}

static int remove_link(struct lease_op *op, struct error *error)
{
	const int r = macvlan_remove(op->at, op->link.ifindex, error);

	if (r == 0)
		op->at = NULL;
	return r;
}

const struct step step_macvlan = { "macvlan", add, remove_link, UNDO_AWAY };

static const char *unavailable(const struct device_info *info, bool settling)
{
	const char *reason = hca_ops.unavailable(info, settling);

	return reason || info->up ? reason : "its link is down";
}

const struct kind_ops macvlan_ops = {
	.steps = STEPS_INTERFACE | STEPS_VERBS,
	.own_step = &step_macvlan,
	.unavailable = unavailable,
};
