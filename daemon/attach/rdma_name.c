/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/rdma_name.h"

#include "base/text.h"
#include "model/paths.h"
#include "store/lease_file.h"

/* The device that is in the way. */
struct holder {
	const struct rdma_device *device;
	char own_name[RDMA_NAME_SIZE]; /* empty: it has no lease */
};

static int note_own_name(struct lease_file_entry *entry, void *userdata)
{
	const struct lease *lease = entry->lease;
	struct holder *holder = userdata;

	if (lease_has_function(lease) && text_equal(lease->hardware.pci, holder->device->pci))
		TEXT_COPY(holder->own_name, lease->baseline->rdma_name);
	return 0;
}

static int displace(const struct holder *holder, const struct rdma_device *device, const char *name,
		    struct error *error)
{
	const uint32_t index = holder->device->index;
	char aside[RDMA_NAME_SIZE];
	int r;

	TEXT_FORMAT(aside, STRAY_NAME_PREFIX "%u", index);
	r = rdma_rename(-1, index, aside, error);
	if (r < 0)
		return r;
	r = rdma_rename(-1, device->index, name, error);
	/* If a third one has its name, its own release or check goes on from here. */
	if (rdma_rename(-1, index, holder->own_name, NULL) < 0)
		rdma_rename(-1, index, r == 0 ? device->name : name, NULL);
	return r;
}

int rdma_name_take(const struct paths *paths, const struct rdma_device *device, const char *name,
		   struct error *error)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices devices = { 0 };
	struct holder holder = { 0 };
	int r = rdma_rename(-1, device->index, name, error);

	if (r != -EEXIST)
		return r;
	r = rdma_list(-1, &devices, error);
	for (size_t i = 0; r == 0 && i < devices.count; i++)
		if (text_equal(devices.items[i].name, name))
			holder.device = &devices.items[i];
	if (holder.device)
		r = lease_file_load(paths->runtime_dir, NULL, note_own_name, &holder, error);
	if (r < 0)
		return r;
	if (holder.device && holder.own_name[0] && !text_equal(holder.own_name, name))
		return displace(&holder, device, name, error);
	return error_set(error, -EEXIST, "another RDMA device has taken its name, %s", name);
}
