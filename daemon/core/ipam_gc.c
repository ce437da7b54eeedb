/* SPDX-License-Identifier: Apache-2.0 */
#include "core/ipam_gc.h"

#include <sys/param.h>

#include "attach/reset.h"
#include "base/array.h"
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

/* The records of one network, whose lane it runs in. */
struct ipam_gc_job {
	char network[256];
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

/* 1: loaded. 0: it is gone, or will never be readable. */
static int load(const struct core *core, const char *token, struct ipam_record *ret)
{
	struct error error;
	const int r = ipam_record_load(core->paths.state_dir, token, ret, &error);

	if (r == 0)
		return 1;
	if (r != -ENOENT)
		log_error("IPAM record %s: %s", token, error.message);
	return r == -ENOENT || r == -EBADMSG || r == -EPROTONOSUPPORT ? 0 : r;
}

/* Returns whether nothing more is to be done about it. */
static bool collect(const struct ipam_gc_job *own, const char *token)
{
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };
	const struct cni_call call = { &record, &own->cni_path, own->core->paths.runtime_dir, "",
				       own->timeout_usec };
	struct error error;
	char title[2 * OWNER_TEXT_SIZE];
	const int r = load(own->core, token, &record);

	if (r <= 0)
		return r == 0;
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

static void retry_later(struct core *core)
{
	if (!core->ipam_gc_due_usec)
		core->ipam_gc_due_usec =
			backoff_next(&core->ipam_gc_backoff_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
}

static void done(void *data, int result, struct error *error)
{
	const struct ipam_gc_job *own = data;

	(void)error;
	for (size_t i = 0; i < own->tokens.count; i++)
		strv_remove(&own->core->ipam_gc_tokens, own->tokens.items[i]);
	if (result < 0)
		retry_later(own->core);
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
	.limit = 1,
	.run = run,
	.done = done,
	.clear = clear,
};

/* The list is made on the loop, where no lease can begin between it and the look at the leases. */
static int list_owed(const struct core *core, struct strv *tokens, struct strv *accounted)
{
	int r = ipam_record_list(core->paths.state_dir, tokens);

	for (size_t i = 0; i < core->ipam_gc_tokens.count; i++)
		strv_remove(tokens, core->ipam_gc_tokens.items[i]);
	for (size_t i = 0; r == 0 && tokens->count > 0 && i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->attachment)
			strv_remove(tokens, device->attachment->lease->token);
		if (device->attachment || (device->info.ifindex && !device->lease_error))
			r = strv_add(accounted, device->id);
	}
	return r;
}

struct batches {
	struct ipam_gc_job *items;
	size_t count;
};

static int add_to_batch(struct core *core, struct batches *batches, const char *token)
{
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };
	struct ipam_gc_job job = { .core = core, .timeout_usec = ipam_gc_del_timeout_usec(core) };
	size_t i = 0;
	const int r = load(core, token, &record);

	if (r <= 0)
		return r;
	TEXT_COPY(job.network, record.network);
	while (i < batches->count && !text_equal(batches->items[i].network, job.network))
		i++;
	if (i == batches->count && ARRAY_APPEND(batches->items, batches->count, job) < 0)
		return -ENOMEM;
	return strv_add(&batches->items[i].tokens, token);
}

static void start(struct ipam_gc_job *job, const struct strv *accounted)
{
	struct core *core = job->core;
	const struct ipam_gc_job *started;

	if (strv_add_all(&job->accounted, accounted) < 0 ||
	    strv_add_all(&job->cni_path, &core->config->cni_path) < 0) {
		clear(job);
		retry_later(core);
		return;
	}
	started = job_start(core->jobs, &gc_job, job->network, job);
	/* A token that is not noted may be queued twice, and its record is then gone already. */
	if (started)
		strv_add_all(&core->ipam_gc_tokens, &started->tokens);
	else
		retry_later(core);
}

void ipam_gc_advance(struct core *core)
{
	CLEANUP(strv_clear) struct strv tokens = { 0 }, accounted = { 0 };
	struct batches batches = { 0 };

	if (!core->ipam_gc_due_usec || !core_is_due(core, core->ipam_gc_due_usec))
		return;
	core->ipam_gc_due_usec = 0;
	if (list_owed(core, &tokens, &accounted) < 0) {
		retry_later(core);
		return;
	}
	for (size_t i = 0; i < tokens.count; i++)
		if (add_to_batch(core, &batches, tokens.items[i]) < 0)
			retry_later(core);
	for (size_t i = 0; i < batches.count; i++)
		start(&batches.items[i], &accounted);
	free(batches.items);
}
