/* SPDX-License-Identifier: Apache-2.0 */
#include "core/debts.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "config/config.h"
#include "core/store/debt.h"
#include "core/transfer/scrub.h"
#include "core/workers.h"
#include "kernel/cni.h"

#define RETRY_MIN_USEC USEC_PER_SEC
#define RETRY_MAX_USEC (60 * USEC_PER_SEC)
#define DEL_TIMEOUT_MIN_USEC (10 * USEC_PER_SEC)
#define DEL_TIMEOUT_MAX_USEC (30 * USEC_PER_SEC)

struct debts_job {
	struct job job;
	struct core *core;
	const char *state_dir;
	const char *runtime_dir;
	char boot_id[BOOT_ID_SIZE];
	struct strv cni_path;
	uint64_t timeout_usec;
	struct strv tokens;
	struct strv accounted; /* the devices that are on the host, or under another lease */
	bool some_left;
};

uint64_t debts_del_timeout_usec(const struct core *core)
{
	const uint64_t timeout_usec = core->config->attach_timeout_usec;

	if (timeout_usec < DEL_TIMEOUT_MIN_USEC)
		return DEL_TIMEOUT_MIN_USEC;
	return timeout_usec < DEL_TIMEOUT_MAX_USEC ? timeout_usec : DEL_TIMEOUT_MAX_USEC;
}

void debts_request(struct core *core)
{
	core->debts_due_usec = 1;
	core->debts_backoff_usec = 0;
	core_poke(core);
}

/* With its lease lost, the address may still be in use. */
static bool may_be_in_use(const struct debts_job *own, const struct debt *debt)
{
	return text_equal(debt->boot_id, own->boot_id) &&
	       !strv_contains(&own->accounted, debt->device) &&
	       scrub_namespace_lives(debt->netns_cookie);
}

/* Returns whether nothing more is to be done about it. */
static bool collect(const struct debts_job *own, const char *token)
{
	CLEANUP(debt_clear) struct debt debt = { 0 };
	struct cni_call call;
	struct error error;
	char title[2 * OWNER_TEXT_SIZE];
	int r = debt_load(own->state_dir, token, &debt, &error);

	if (r < 0) {
		if (r != -ENOENT)
			log_error("IPAM record %s: %s", token, error.message);
		return r == -ENOENT || r == -EBADMSG || r == -EPROTONOSUPPORT;
	}
	if (may_be_in_use(own, &debt))
		return false;
	TEXT_FORMAT(title, "%s/%s", debt.namespace, debt.name);
	call = debt_call(&debt, own->runtime_dir, &own->cni_path, "", own->timeout_usec);
	if (cni_del(&call, &error) < 0) {
		log_about(LOG_WARNING, title, NULL, "its address is not free yet: %s",
			  error.message);
		return false;
	}
	log_about(LOG_INFO, title, NULL, "freed the address that %s had", debt.interface);
	return debt_remove(own->state_dir, token) == 0;
}

static void run(struct job *job)
{
	struct debts_job *own = (struct debts_job *)job;

	for (size_t i = 0; i < own->tokens.count; i++)
		if (!collect(own, own->tokens.items[i]))
			own->some_left = true;
}

static void done(struct job *job)
{
	CLEANUP(pointer_free) struct debts_job *own = (struct debts_job *)job;
	struct core *core = own->core;

	core->collecting_debts = false;
	if (own->some_left && !core->debts_due_usec)
		core->debts_due_usec =
			backoff_next(&core->debts_backoff_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);
	strv_clear(&own->cni_path);
	strv_clear(&own->tokens);
	strv_clear(&own->accounted);
	if (core->debts_due_usec)
		core_poke(core);
}

/* The list is made on the loop, where no lease can begin between it and the look at the leases. */
static int prepare(const struct core *core, struct debts_job *own)
{
	int r = debt_list(own->state_dir, &own->tokens);

	for (size_t i = 0; r == 0 && own->tokens.count > 0 && i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->attachment)
			strv_remove(&own->tokens, device->attachment->lease->token);
		if (device->attachment || (device->facts.ifindex && !device->damage))
			r = strv_add(&own->accounted, device->id);
	}
	return r < 0 ? r : strv_add_all(&own->cni_path, &core->config->cni_path);
}

void debts_advance(struct core *core)
{
	struct debts_job *own;

	if (!core->debts_due_usec || core->collecting_debts ||
	    !core_is_due(core, core->debts_due_usec))
		return;
	own = malloc(sizeof(*own));
	if (!own)
		return;
	*own = (struct debts_job){
		.job = { .run = run, .done = done },
		.core = core,
		.state_dir = core->paths.state_dir,
		.runtime_dir = core->paths.runtime_dir,
		.timeout_usec = debts_del_timeout_usec(core),
	};
	TEXT_COPY(own->boot_id, core->boot_id);
	core->debts_due_usec = 0;
	core->collecting_debts = true;
	own->some_left = prepare(core, own) < 0;
	if (own->some_left || own->tokens.count == 0)
		done(&own->job);
	else
		workers_submit(core->workers, &own->job);
}
