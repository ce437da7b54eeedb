/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/traffic_class.h"

#include <errno.h>
#include <net/if_arp.h>

#include "base/log.h"
#include "kernel/rdma/roce_tos.h"

int traffic_class_save(const struct lease *lease, struct baseline *baseline, struct error *error)
{
	int r;

	if (!lease->settings.has_traffic_class || lease->hardware.link_type != ARPHRD_ETHER ||
	    !lease->rdma.device.nodes[RDMA_NODE_CM].path[0])
		return 0;
	r = roce_tos_read(&lease->rdma.device, &baseline->roce_tos, error);
	baseline->has_roce_tos = r == 0;
	if (r != -ENOENT)
		return r;
	log_about(
		LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
		"trafficClass misses rdma_cm's connections, since the kernel has no configfs for it");
	return 0;
}

static bool applies(const struct lease *lease)
{
	return lease->baseline && lease->baseline->has_roce_tos;
}

int traffic_class_apply(const struct lease *lease, struct error *error)
{
	int r;

	if (!applies(lease))
		return 0;
	r = roce_tos_write(&lease->rdma.device, lease->settings.traffic_class, error);
	return r == -ENOENT ? -ENXIO : r;
}

int traffic_class_restore(const struct lease *lease, struct error *error)
{
	int r;

	if (!applies(lease))
		return 0;
	r = roce_tos_write(&lease->rdma.device, lease->baseline->roce_tos, error);
	return r == -ENOENT ? 0 : r;
}
