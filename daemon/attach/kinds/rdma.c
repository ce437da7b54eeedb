/* SPDX-License-Identifier: Apache-2.0 */
/* A function that has an RDMA device and no link, such as AWS's EFA. Its nodes are what the
 * workload gets. The driver cannot take the device from a process, so it is neither moved nor
 * rebound. */
#include "attach/kind_ops.h"

static const char *unavailable(const struct device_info *info, bool settling)
{
	(void)info, (void)settling;
	return NULL;
}

static int find(struct lease_op *op, struct error *error)
{
	return scan_one(op->lease->hardware.id, &op->info, error);
}

static int locate(struct lease_op *op, struct error *error)
{
	const int r = find(op, error);

	op->at = r == 0 ? op->host : NULL;
	op->gone = r == -ENODEV;
	return op->gone ? 0 : r;
}

static int check(struct lease_op *op, struct error *error)
{
	const int r = find(op, error);

	if (r < 0)
		return r == -ENODEV ? error_set(error, r, "the device has disappeared") : r;
	return CHECK_IN_PLACE;
}

const struct kind_ops rdma_ops = {
	.steps = STEPS_VERBS,
	.own_step = &step_rdma_return,
	.unavailable = unavailable,
	.find = find,
	.locate = locate,
	.check = check,
};
