/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/rdma/rdma_sysfs.h"

#include <limits.h>
#include <sys/mount.h>

#include "base/array.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "kernel/ns/netns.h"
#include "kernel/pci/pci_function.h"
#include "kernel/rdma/rdma_message.h"

bool rdma_sysfs_is_loaded(const char *sysfs)
{
	return file_exists("%s/class/infiniband", sysfs);
}

bool rdma_sysfs_has_umad(const char *sysfs)
{
	return file_exists("%s/class/infiniband_mad", sysfs);
}

bool rdma_sysfs_may_have_device(const char *sysfs, const char *address)
{
	return file_exists(PCI_DEVICE_PATH "/infiniband", sysfs, address) ||
	       (!file_exists(PCI_DEVICE_PATH "/net", sysfs, address) &&
		file_exists(PCI_DEVICE_PATH "/physfn/infiniband", sysfs, address));
}

void rdma_sysfs_pci(const char *sysfs, const char *name, char ret[PCI_ADDRESS_SIZE])
{
	if (file_link_name(ret, PCI_ADDRESS_SIZE, "%s/class/infiniband/%s/device", sysfs, name) <
		    0 ||
	    !pci_function_is_address(ret))
		ret[0] = '\0';
}

int rdma_sysfs_counters(const char *sysfs, const struct rdma_device *device,
			struct rdma_counters *counters)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char directory[PATH_MAX];
	int r;

	TEXT_FORMAT(directory, "%s/class/infiniband/%s/ports/%u/counters", sysfs, device->name,
		    device->port);
	r = directory_list(directory, &names);
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	for (size_t i = 0; i < names.count; i++) {
		struct rdma_counter counter = { 0 };
		char value[32];

		/* A port without a performance agent fails the read, or says "N/A (no PMA)". */
		if (!TEXT_COPY(counter.name, names.items[i]) ||
		    file_read_value(value, sizeof(value), "%s/%s", directory, counter.name) < 0 ||
		    text_to_u64(value, 10, UINT64_MAX, &counter.value) < 0)
			continue;
		if (ARRAY_APPEND(counters->items, counters->count, counter) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int mount_here(void *userdata)
{
	CLEANUP(fd_close) int context = fsopen("sysfs", FSOPEN_CLOEXEC);
	int fd;

	(void)userdata;
	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;
	fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	return fd < 0 ? -errno : fd;
}

int rdma_sysfs_open(int netns_fd)
{
	return netns_run(netns_fd, mount_here, NULL);
}
