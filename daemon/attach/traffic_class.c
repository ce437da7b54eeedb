/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/traffic_class.h"

#include <errno.h>
#include <net/if_arp.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernel/rdma/roce_tos.h"

#define NEW_DEVICE_USEC (2 * USEC_PER_SEC)

int traffic_class_save(const struct lease *lease, struct baseline *baseline, struct error *error)
{
	const uint64_t deadline_usec = clock_now_usec() + NEW_DEVICE_USEC;
	int r;

	if (!lease->settings.has_traffic_class || lease->hardware.link_type != ARPHRD_ETHER ||
	    !lease->rdma.device.nodes[RDMA_NODE_CM].path[0])
		return 0;
	do
		r = roce_tos_read(&lease->rdma.device, &baseline->roce_tos, error);
	while (r == -ENXIO && clock_pause_before(deadline_usec));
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
	if (!applies(lease))
		return 0;
	return roce_tos_write(&lease->rdma.device, lease->settings.traffic_class, error);
}

int traffic_class_restore(const struct lease *lease, struct error *error)
{
	int r;

	if (!applies(lease))
		return 0;
	r = roce_tos_write(&lease->rdma.device, lease->baseline->roce_tos, error);
	return r == -ENOENT ? 0 : r;
}
