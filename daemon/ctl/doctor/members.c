/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/members.h"

#include <limits.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/select.h"
#include "store/json_file.h"
#include "store/lease.h"
#include "store/original_driver.h"

bool pool_would_select(const struct pool *pool, const struct hardware *hardware)
{
	struct pool copy = *pool;
	const struct config alone = { .pools = &copy, .pool_count = 1 };

	return select_pool(&alone, hardware);
}

int32_t pool_num_vfs_on(const struct pool *pool, const struct hardware *pf)
{
	struct pool copy = *pool;
	const struct config alone = { .pools = &copy, .pool_count = 1 };

	return select_num_vfs(&alone, pf);
}

static const struct pool *pool_of(const struct doctor *doctor, const struct hardware *hardware)
{
	const struct original_driver origin =
		original_driver_load(doctor->runtime_dir, hardware->id);

	return select_pool_as_found(doctor->config, hardware, &origin);
}

static int add_member(struct doctor *doctor, const struct pooled *member)
{
	struct pooled *added;

	if (!member->pool)
		return 0;
	added = ARRAY_ADD(doctor->members, doctor->member_count);
	if (!added)
		return -ENOMEM;
	*added = *member;
	return 0;
}

/* A lease that cannot be read is the daemon's to report. */
static int add_lease(struct doctor *doctor, const char *path)
{
	CLEANUP(json_free) struct json *json = NULL;
	CLEANUP(lease_free) struct lease *lease = NULL;

	if (json_file_read(path, LEASE_VERSION, &json, NULL) < 0 ||
	    lease_from_json(json, &lease, NULL) < 0 || lease_is_share(lease))
		return 0;
	return add_member(doctor, &(struct pooled){ pool_of(doctor, &lease->hardware),
						    { .hardware = lease->hardware },
						    .leased = true });
}

/* The host cannot see the name of a link that is in a pod, or a veth there at all. */
static int add_leased(struct doctor *doctor)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];
	int r = 0;

	TEXT_FORMAT(path, "%s/leases", doctor->runtime_dir);
	directory_list(path, &names);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		if (text_ends_with(names.items[i], JSON_FILE_SUFFIX) &&
		    TEXT_FORMAT(path, "%s/leases/%s", doctor->runtime_dir, names.items[i]))
			r = add_lease(doctor, path);
	return r;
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
	r = add_leased(doctor);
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
