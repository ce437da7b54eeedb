/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/members.h"

#include <limits.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "core/store/lease.h"
#include "core/store/origin.h"
#include "core/store/record.h"
#include "plan/select.h"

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

/* Selectors describe a VF as it was before the daemon bound it to VFIO. */
static const struct pool *pool_of(const struct doctor *doctor, const struct hardware *hardware)
{
	const struct origin origin = origin_load(doctor->runtime_dir, hardware->id);
	struct hardware before = *hardware;
	const struct pool *pool;

	TEXT_COPY(before.driver, origin.driver);
	TEXT_COPY(before.name, origin.name);
	pool = origin.known ? select_pool(doctor->config, &before) : NULL;
	return pool ? pool : select_pool(doctor->config, hardware);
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

	if (record_read(path, LEASE_VERSION, &json, NULL) < 0 ||
	    lease_from_json(json, &lease, NULL) < 0 || lease_is_share(lease))
		return 0;
	return add_member(doctor, &(struct pooled){ pool_of(doctor, &lease->hardware),
						    { .hardware = lease->hardware },
						    .lent = true });
}

/* The host cannot see the name of a link that is in a pod, or a veth there at all. */
static int add_lent(struct doctor *doctor)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];
	int r = 0;

	TEXT_FORMAT(path, "%s/leases", doctor->runtime_dir);
	directory_list(path, &names);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		if (text_ends_with(names.items[i], RECORD_SUFFIX) &&
		    TEXT_FORMAT(path, "%s/leases/%s", doctor->runtime_dir, names.items[i]))
			r = add_lease(doctor, path);
	return r;
}

static bool is_lent(const struct doctor *doctor, const char *id)
{
	for (size_t i = 0; i < doctor->member_count && doctor->members[i].lent; i++)
		if (text_equal(doctor->members[i].facts.hardware.id, id))
			return true;
	return false;
}

static int add_surveyed(struct doctor *doctor, const struct surveyed *device)
{
	const struct config *config = doctor->config;
	int r = 0;

	if (!is_lent(doctor, device->hardware.id))
		r = add_member(doctor, &(struct pooled){ .pool = pool_of(doctor, &device->hardware),
							 .facts = *device });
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
				       ?: survey_add_rdma(doctor->survey.items,
							  doctor->survey.count, error);
	return 0;
}

int members_gather(struct doctor *doctor, struct error *error)
{
	int r = survey_look(&doctor->survey, error);

	if (r == 0)
		r = read_rdma(doctor, error);
	if (r < 0)
		return r;
	r = add_lent(doctor);
	for (size_t i = 0; r == 0 && i < doctor->survey.count; i++)
		r = add_surveyed(doctor, &doctor->survey.items[i]);
	return r < 0 ? error_no_memory(error) : 0;
}

void members_clear(struct doctor *doctor)
{
	survey_clear(&doctor->survey);
	pointer_free(&doctor->members);
	doctor->member_count = 0;
}
