/* SPDX-License-Identifier: Apache-2.0 */
/* A share of an HCA that needs no link: its device nodes are what the workload gets. */
#include "attach/kind_ops.h"

static const char *unavailable(const struct device_info *info, bool settling)
{
	(void)settling;
	if (info->enslaved)
		return "its link is enslaved; select the master";
	/* Someone else may have it, and nothing tells whether it needs a macvlan. */
	return info->ifindex ? NULL : "it has no link on the host";
}

const struct kind_ops hca_ops = {
	.steps = STEPS_VERBS,
	.unavailable = unavailable,
};
