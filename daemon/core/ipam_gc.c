/* SPDX-License-Identifier: Apache-2.0 */
#include "core/ipam_gc.h"

#include <sys/param.h>

#include "attach/reset.h"
#include "base/error.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/device.h"
#include "ipam/cni.h"
#include "store/ipam_record.h"

#define RETRY_MIN_USEC USEC_PER_SEC
#define RETRY_MAX_USEC (60 * USEC_PER_SEC)
#define DEL_TIMEOUT_MIN_USEC (10 * USEC_PER_SEC)
#define DEL_TIMEOUT_MAX_USEC (30 * USEC_PER_SEC)

struct ipam_gc_job {
	struct core *core; /* the worker reads its paths and boot id, which never change */
	struct strv cni_path;
	uint64_t timeout_usec;
	struct strv tokens;
	struct strv accounted; /* the devices that are on the host, or under another lease */
};

uint64_t ipam_gc_del_timeout_usec(const struct core *core)
{
	return MIN(MAX(core->config->attach_timeout_usec, DEL_TIMEOUT_MIN_USEC),
		   DEL_TIMEOUT_MAX_USEC);
}

void ipam_gc_request(struct core *core)
{
	core->ipam_gc_due_usec = 1;
	core->ipam_gc_backoff_usec = 0;
	core_schedule(core);
}

/* With its lease lost, the address may still be in use. */
static bool may_be_in_use(const struct ipam_gc_job *own, const struct ipam_record *record)
{
	return text_equal(record->boot_id, own->core->boot_id) &&
	       !strv_contains(&own->accounted, record->device) &&
	       reset_namespace_lives(record->netns_cookie);
}

/* Returns whether nothing more is to be done about it. */
static bool collect(const struct ipam_gc_job *own, const char *token)
{
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };
	const struct cni_call call = { &record, &own->cni_path, own->core->paths.runtime_dir, "",
				       own->timeout_usec };
	struct error error;
	char title[2 * OWNER_TEXT_SIZE];
	int r = ipam_record_load(own->core->paths.state_dir, token, &record, &error);

	if (r < 0) {
		if (r != -ENOENT)
			log_error("IPAM record %s: %s", token, error.message);
		return r == -ENOENT || r == -EBADMSG || r == -EPROTONOSUPPORT;
	}
	if (may_be_in_use(own, &record))
		return false;
	TEXT_FORMAT(title, "%s/%s", record.namespace, record.name);
	if (cni_del(&call, &error) < 0) {
		log_about(LOG_WARNING, title, NULL, "its address is not free yet: %s",
			  error.message);
		return false;
	}
	log_about(LOG_INFO, title, NULL, "freed the address that %s had", record.interface);
	return ipam_record_remove(own->core->paths.state_dir, token) == 0;
}

static int run(void *data, struct error *error)
{
	const struct ipam_gc_job *own = data;
	int r = 0;

	(void)error;
	for (size_t i = 0; i < own->tokens.count; i++)
		if (!collect(own, own->tokens.items[i]))
			r = -EAGAIN;
	return r;
}

static void done(void *data, int result, struct error *error)
{
	struct core *core = ((struct ipam_gc_job *)data)->core;

	(void)error;
	if (result < 0 && !core->ipam_gc_due_usec)
		core->ipam_gc_due_usec =
			backoff_next(&core->ipam_gc_backoff_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
}

static void clear(void *data)
{
	struct ipam_gc_job *own = data;

	strv_clear(&own->cni_path);
	strv_clear(&own->tokens);
	strv_clear(&own->accounted);
}

static const struct job_type gc_job = {
	.size = sizeof(struct ipam_gc_job),
	.run = run,
	.done = done,
	.clear = clear,
};

/* The list is made on the loop, where no lease can begin between it and the look at the leases. */
static int prepare(const struct core *core, struct ipam_gc_job *own)
{
	int r = ipam_record_list(own->core->paths.state_dir, &own->tokens);

	for (size_t i = 0; r == 0 && own->tokens.count > 0 && i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->attachment)
			strv_remove(&own->tokens, device->attachment->lease->token);
		if (device->attachment || (device->info.ifindex && !device->lease_error))
			r = strv_add(&own->accounted, device->id);
	}
	return r < 0 ? r : strv_add_all(&own->cni_path, &core->config->cni_path);
}

void ipam_gc_advance(struct core *core)
{
	struct ipam_gc_job job = { .core = core, .timeout_usec = ipam_gc_del_timeout_usec(core) };
	int r;

	if (!core->ipam_gc_due_usec || jobs_count(core->jobs, &gc_job) ||
	    !core_is_due(core, core->ipam_gc_due_usec))
		return;
	core->ipam_gc_due_usec = 0;
	r = prepare(core, &job);
	if (r < 0 || job.tokens.count == 0)
		clear(&job);
	else if (!job_start(core->jobs, &gc_job, NULL, &job))
		r = -ENOMEM;
	if (r < 0)
		done(&job, r, NULL);
}
