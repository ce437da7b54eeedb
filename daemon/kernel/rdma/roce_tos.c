/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/rdma/roce_tos.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/rdma/rdma_message.h"

#define VALUE_SIZE 8
#define VALUE_PATH "%s/ports/%u/default_roce_tos"

/* Mounted nowhere, so that neither the host nor the daemon's container needs to have it. */
static int configfs_open(void)
{
	CLEANUP(fd_close) int context = fsopen("configfs", FSOPEN_CLOEXEC);
	int fd;

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return errno == ENODEV ? -ENOENT : -errno;
	fd = fsmount(context, FSMOUNT_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

/* The directory is only a way to reach the value, which outlasts it. */
static int access_value(const struct rdma_device *device, bool writes, char value[VALUE_SIZE])
{
	CLEANUP(fd_close) int configfs = configfs_open();
	char directory[RDMA_NAME_SIZE + 48];
	bool made;
	int r;

	if (configfs < 0)
		return configfs;
	TEXT_FORMAT(directory, "/proc/self/fd/%d/rdma_cm/%s", configfs, device->name);
	made = mkdir(directory, 0755) == 0;
	if (!made && errno != EEXIST)
		return errno == ENODEV ? -ENXIO : -errno;
	r = writes ? file_write_value(value, VALUE_PATH, directory, device->port)
		   : file_read_value(value, VALUE_SIZE, VALUE_PATH, directory, device->port);
	if (made)
		rmdir(directory);
	return r == -ENODEV ? -ENXIO : r;
}

int roce_tos_read(const struct rdma_device *device, uint32_t *ret, struct error *error)
{
	char value[VALUE_SIZE];
	uint64_t tos = 0;
	int r = access_value(device, false, value);

	if (r >= 0)
		r = text_to_u64(value, 10, UINT8_MAX, &tos);
	if (r < 0)
		return error_errno(error, r, "cannot read default_roce_tos of %s", device->name);
	*ret = (uint32_t)tos;
	return 0;
}

int roce_tos_write(const struct rdma_device *device, uint32_t tos, struct error *error)
{
	char value[VALUE_SIZE];
	int r;

	TEXT_FORMAT(value, "%u", tos);
	r = access_value(device, true, value);
	return r < 0 ? error_errno(error, r, "cannot set default_roce_tos of %s", device->name) : 0;
}
