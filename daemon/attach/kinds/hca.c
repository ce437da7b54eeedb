/* SPDX-License-Identifier: Apache-2.0 */
/* A share of an HCA that needs no link: its device nodes are what the workload gets. */
#include "attach/kind_ops.h"
#include "kernel/scan/rdma_fitness.h"

static const char *unavailable(const struct device_info *info, bool settling)
{
	(void)settling;
	if (info->enslaved)
		return RDMA_ENSLAVED_REASON;
	if (info->hardware.link_type == LINK_TYPE_NONE)
		return NULL;
	/* Someone else may have it, and nothing tells whether it needs a macvlan. */
	return info->ifindex ? NULL : "it has no link on the host";
}

static int find(struct lease_op *op, struct error *error)
{
	return scan_one(hardware_hca_of(op->lease->hardware.id).text, &op->info, error);
}

static int check(struct lease_op *op, struct error *error)
{
	const int r = find(op, error);

	if (r < 0)
		return r == -ENODEV ? error_set(error, r, "its HCA has disappeared") : r;
	return CHECK_IN_PLACE;
}

const struct kind_ops hca_ops = {
	.steps = STEPS_VERBS,
	.unavailable = unavailable,
	.find = find,
	.check = check,
};
