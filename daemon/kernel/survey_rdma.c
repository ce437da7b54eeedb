/* SPDX-License-Identifier: Apache-2.0 */
#include "base/cleanup.h"
#include "kernel/rdma.h"
#include "kernel/survey.h"

int survey_add_rdma(struct surveyed *devices, size_t count, struct error *error)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices ports = { 0 };
	const int r = rdma_list(-1, &ports, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < count; i++) {
		const struct rdma_device *port =
			rdma_of_link(&ports, devices[i].ifindex, devices[i].hardware.pci);

		devices[i].rdma = port ? *port : (struct rdma_device){ 0 };
	}
	return 0;
}
