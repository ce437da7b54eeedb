/* SPDX-License-Identifier: Apache-2.0 */
#include "base/cleanup.h"
#include "kernel/rdma/rdma.h"
#include "kernel/scan/scan.h"

int scan_add_rdma(struct device_info *devices, size_t count, struct error *error)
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
