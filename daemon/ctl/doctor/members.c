/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/members.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "plan/select.h"
#include "store/lease_file.h"
#include "store/original_driver.h"

static const struct pool *pool_of(const struct doctor *doctor, const struct hardware *hardware)
{
	const struct original_driver origin =
		original_driver_load(doctor->runtime_dir, hardware->id);

	return select_pool_as_found(doctor->config, hardware, &origin);
}

static int add_member(struct doctor *doctor, const struct pooled *member)
{
	return member->pool ? ARRAY_APPEND(doctor->members, doctor->member_count, *member) : 0;
}

/* The host cannot see the name of a link that is in a pod, or a veth there at all. */
static int add_lease(struct lease_file_entry *entry, void *doctor)
{
	const struct hardware *hardware = &entry->lease->hardware;

	if (lease_is_share(entry->lease))
		return 0;
	return add_member(doctor, &(struct pooled){ pool_of(doctor, hardware),
						    { .hardware = *hardware },
						    .leased = true });
}

static bool is_leased(const struct doctor *doctor, const char *id)
{
	for (size_t i = 0; i < doctor->member_count && doctor->members[i].leased; i++)
		if (text_equal(doctor->members[i].info.hardware.id, id))
			return true;
	return false;
}

static int add_scanned(struct doctor *doctor, const struct device_info *device)
{
	const struct config *config = doctor->config;
	int r = 0;

	if (!is_leased(doctor, device->hardware.id))
		r = add_member(doctor, &(struct pooled){ .pool = pool_of(doctor, &device->hardware),
							 .info = *device });
	for (size_t i = 0; r == 0 && device->total_vfs > 0 && i < config->pool_count; i++)
		if (pool_num_vfs_on(&config->pools[i], &device->hardware) >
		    (int32_t)device->num_vfs)
			r = add_member(doctor, &(struct pooled){ &config->pools[i], *device,
								 .planned = true });
	return r;
}

static int read_rdma(struct doctor *doctor, struct error *error)
{
	for (size_t i = 0; i < doctor->config->pool_count; i++)
		if (doctor->config->pools[i].is_rdma)
			return rdma_mode_read(&doctor->rdma_mode, error)
				       ?: scan_add_rdma(doctor->scan.items, doctor->scan.count,
							error);
	return 0;
}

int members_gather(struct doctor *doctor, struct error *error)
{
	int r = scan_look(&doctor->scan, error);

	if (r == 0)
		r = read_rdma(doctor, error);
	if (r < 0)
		return r;
	/* What cannot be read is the daemon's to report. */
	if (lease_file_load(doctor->runtime_dir, NULL, add_lease, doctor, NULL) == -ENOMEM)
		r = -ENOMEM;
	for (size_t i = 0; r == 0 && i < doctor->scan.count; i++)
		r = add_scanned(doctor, &doctor->scan.items[i]);
	return r < 0 ? error_no_memory(error) : 0;
}

void members_clear(struct doctor *doctor)
{
	scan_clear(&doctor->scan);
	pointer_free(&doctor->members);
	doctor->member_count = 0;
}
