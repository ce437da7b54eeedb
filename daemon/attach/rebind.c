/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/rebind.h"

#include "attach/steps.h"
#include "base/clock.h"
#include "base/text.h"
#include "kernel/pci/pci.h"
#include "kernel/pci/pci_function.h"
#include "kernel/rdma/rdma_sysfs.h"

#define NEW_DEVICE_USEC (10 * USEC_PER_SEC)

static bool find_on_host(const char *address, struct rdma_device *ret)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices devices = { 0 };
	const struct rdma_device *found =
		rdma_list(-1, &devices, NULL) == 0 ? rdma_of_link(&devices, 0, address) : NULL;

	if (found)
		*ret = *found;
	return found;
}

/* A lease reads its name back by itself, and a free device may have any. */
static void give_name(const char *address, const char *name)
{
	const uint64_t deadline_usec = clock_now_usec() + NEW_DEVICE_USEC;
	struct rdma_device device;

	while (!find_on_host(address, &device))
		if (!clock_pause_before(deadline_usec))
			return;
	if (!text_equal(device.name, name))
		rdma_rename(-1, device.index, name, NULL);
}

int rebind_lock(const struct paths *paths, const char *address, int *ret, struct error *error)
{
	int fd;

	if (!rdma_sysfs_may_have_device(PCI_SYSFS, address))
		return 0;
	fd = pf_lock(paths, RDMA_LOCK, error);
	if (fd < 0)
		return fd;
	*ret = fd;
	return 0;
}

int rebind_driver(const struct paths *paths, const struct hardware *hardware, const char *rdma_name,
		  struct error *error)
{
	CLEANUP(fd_close) int lock = -1;
	struct rdma_device before;
	int r = rebind_lock(paths, hardware->pci, &lock, error);

	if (r < 0)
		return r;
	if (!rdma_name)
		rdma_name = lock >= 0 && find_on_host(hardware->pci, &before) ? before.name : "";
	r = pci_rebind(hardware->pci, hardware->driver, error);
	if (r == 0 && rdma_name[0])
		give_name(hardware->pci, rdma_name);
	return r;
}
