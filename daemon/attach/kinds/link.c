/* SPDX-License-Identifier: Apache-2.0 */
/* The device's own link, which moves into the workload. */
#include "attach/kind_ops.h"

static const char *unavailable(const struct device_info *info, bool settling)
{
	if (info->ifindex || settling)
		return NULL;
	return vfio_is_driver(info->hardware.driver) ? "it is bound to VFIO"
						     : "it has no link on the host";
}

const struct kind_ops link_ops = {
	.steps = STEPS_OWN_LINK | STEPS_FUNCTION | STEPS_INTERFACE | STEPS_VERBS,
	.unavailable = unavailable,
};
