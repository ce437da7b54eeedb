/* SPDX-License-Identifier: Apache-2.0 */
#include "core/stray_addresses.h"

#include "attach/reset.h"
#include "base/jobs.h"
#include "base/text.h"
#include "core/address_state.h"
#include "core/attachment.h"
#include "core/device.h"
#include "store/address_record.h"

#define CHECK_MIN_USEC USEC_PER_SEC
#define CHECK_MAX_USEC (60 * USEC_PER_SEC)

struct stray_job {
	struct core *core;
	uint64_t netns_cookie;
};

static int take(struct address_record *record, void *userdata)
{
	const struct core *core = userdata;
	struct address_spaces *own = core->address_spaces;

	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->attachment &&
		    text_equal(core->devices[i]->attachment->lease->token, record->token))
			return 0;
	return ARRAY_APPEND(own->strays, own->stray_count, TAKE_STRUCT(*record));
}

int stray_addresses_load(struct core *core)
{
	return address_record_load(core->paths.state_dir, core->boot_id, take, core);
}

static void let_go(struct core *core, size_t index)
{
	struct address_spaces *own = core->address_spaces;

	address_record_remove(core->paths.state_dir, own->strays[index].token);
	address_record_clear(&own->strays[index]);
	ARRAY_REMOVE(own->strays, own->stray_count, index);
	own->due_usec = 0;
}

static int run(void *data, struct error *error)
{
	(void)error;
	return reset_namespace_lives(((const struct stray_job *)data)->netns_cookie);
}

static void done(void *data, int lives, struct error *error)
{
	const struct stray_job *job = data;
	const struct address_spaces *own = job->core->address_spaces;

	(void)error;
	for (size_t i = own->stray_count; !lives && i-- > 0;)
		if (own->strays[i].netns_cookie == job->netns_cookie)
			let_go(job->core, i);
}

static const struct job_type stray_job = { sizeof(struct stray_job), 1, run, done, NULL };

/* A share is no thing that could be in one place only. */
static bool is_accounted_for(const struct core *core, const char *id)
{
	const struct device *device = device_find(core, id);

	return device && !device->share_of[0] && !device->lease_error &&
	       (device->attachment || device->info.ifindex);
}

void stray_addresses_advance(struct core *core)
{
	struct address_spaces *own = core->address_spaces;

	for (size_t i = own->stray_count; i-- > 0;)
		if (is_accounted_for(core, own->strays[i].device))
			let_go(core, i);
	if (own->stray_count == 0 || jobs_count(core->jobs, &stray_job) > 0 ||
	    !core_is_due(core, own->strays_due_usec))
		return;
	own->strays_due_usec =
		backoff_next(&own->strays_backoff_usec, CHECK_MIN_USEC, CHECK_MAX_USEC);
	for (size_t i = 0; i < own->stray_count; i++)
		job_start(core->jobs, &stray_job, NULL,
			  &(struct stray_job){ core, own->strays[i].netns_cookie });
}
