/* SPDX-License-Identifier: Apache-2.0 */
#include "core/num_vfs.h"

#include "attach/provision.h"
#include "base/error.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/text.h"
#include "core/commands.h"
#include "core/inventory.h"
#include "core/shares.h"
#include "plan/select.h"

#define RETRY_USEC (30 * USEC_PER_SEC)

struct num_vfs_job {
	struct core *core;
	struct device *pf;
	uint32_t wanted;
};

static const struct job_type num_vfs_job;

const char *num_vfs_why_kept(const struct config *config, const struct device *pf)
{
	return select_why_pf_kept(config, &pf->info.hardware, pf->info.default_route,
				  pf->info.enslaved);
}

/* The config's number if the PF has another, or else -1. */
static int32_t other_number(const struct config *config, const struct device *pf)
{
	int32_t wanted;

	if (!pf->present || pf->share_of[0] || !pf->info.ifindex || pf->info.hardware.is_vf ||
	    !pf->info.hardware.pci[0])
		return -1;
	wanted = select_num_vfs(config, &pf->info.hardware);
	return wanted == (int32_t)pf->info.num_vfs ? -1 : wanted;
}

/* The number to change to, or -1. */
static int32_t change_under(const struct config *config, const struct device *pf)
{
	const int32_t wanted = other_number(config, pf);

	return wanted >= 0 && num_vfs_why_kept(config, pf) ? -1 : wanted;
}

static int32_t wanted_change(const struct core *core, const struct device *pf)
{
	return change_under(core->config, pf);
}

/* With `but_ours`, a VF is not in use merely because the daemon has bound it to VFIO. */
static const struct device *first_in_use(const struct core *core, const struct device *pf,
					 bool but_ours)
{
	if (pf->attachment)
		return pf;
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *vf = core->devices[i];

		if (vf->present && text_equal(vf->info.hardware.pf_pci, pf->id) &&
		    (device_lease(vf) != DEVICE_UNLEASED || shares_are_held(core, vf) ||
		     (vf->info.in_use && !(but_ours && vf->original_driver.known))))
			return vf;
	}
	return NULL;
}

static const struct device *first_unprovisioned(const struct core *core, const struct device *pf)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *vf = core->devices[i];

		if (vf->provision_error && vf->info.in_use &&
		    text_equal(vf->info.hardware.pf_pci, pf->id))
			return vf;
	}
	return NULL;
}

static bool has_busy_vf(const struct core *core, const struct device *pf)
{
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->busy &&
		    text_equal(core->devices[i]->info.hardware.pf_pci, pf->id))
			return true;
	return false;
}

bool num_vfs_wants_back(const struct core *core, const struct device *vf)
{
	const struct device *pf = device_find(core, vf->info.hardware.pf_pci);
	const int32_t wanted = pf ? wanted_change(core, pf) : -1;

	return wanted >= 0 && (uint32_t)wanted <= pf->info.total_vfs && !pf->num_vfs_written &&
	       !first_in_use(core, pf, true);
}

bool num_vfs_pf_is_busy(const struct core *core, const struct device *device)
{
	const struct device *pf = device_find(core, device->info.hardware.pf_pci);

	return pf && pf->busy && jobs_count(core->jobs, &num_vfs_job) > 0;
}

/* Whether the change waits for the PF to drain, and then why and what to do. */
static bool waits_for_drain(const struct core *core, const struct config *config,
			    const struct device *pf, struct error *ret)
{
	const int32_t wanted = change_under(config, pf);
	const struct device *user = wanted >= 0 && (uint32_t)wanted <= pf->info.total_vfs
					    ? first_in_use(core, pf, true)
					    : NULL;
	const char *name = pf->info.hardware.name;

	if (!user)
		return false;
	if (device_lease(user) == DEVICE_UNLEASED && !shares_are_held(core, user))
		error_write(ret, 0,
			    "%s is in use outside vfplug, and the change waits for the PF to drain",
			    user->id);
	else
		error_write(
			ret, 0,
			"%s is in use, and the change waits for the PF to drain; run `vfplugctl cordon --wait %s`, end the workloads that it names, and uncordon it",
			user->id, name);
	return true;
}

static struct error describe(const struct device *pf, uint32_t wanted, const char *cause)
{
	struct error text;

	error_write(&text, 0, "%s has %u VFs, not %u: %s", pf->info.hardware.name, pf->info.num_vfs,
		    wanted, cause);
	return text;
}

int core_list_num_vfs_waits(const struct core *core, const struct config *config,
			    struct strv *lines)
{
	struct error cause;

	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *pf = core->devices[i];

		if (waits_for_drain(core, config, pf, &cause) &&
		    strv_add(lines, describe(pf, (uint32_t)change_under(config, pf), cause.message)
					    .message) < 0)
			return -ENOMEM;
	}
	return 0;
}

static void report(struct device *pf, uint32_t wanted, const char *cause)
{
	const struct error error = describe(pf, wanted, cause);

	if (pf->num_vfs_error && text_equal(pf->num_vfs_error, error.message))
		return;
	text_replace(&pf->num_vfs_error, error.message);
	log_about(LOG_WARNING, NULL, pf->id, "%s", error.message);
}

static int run(void *data, struct error *error)
{
	struct num_vfs_job *own = data;

	return provision_num_vfs(own->pf->id, own->wanted, error);
}

static void done(void *data, int result, struct error *error)
{
	struct num_vfs_job *own = data;
	struct core *core = own->core;
	struct device *pf = own->pf;

	pf->busy = false;
	core->num_vfs_stale_through = core->scans_started;
	inventory_request_scan(core, true);
	if (result < 0) {
		pf->num_vfs_retry_usec = clock_now_usec() + RETRY_USEC;
		report(pf, own->wanted, error->message);
		return;
	}
	pointer_free(&pf->num_vfs_error);
	pf->num_vfs_written = true;
	log_about(LOG_INFO, NULL, pf->id, "%s now has %u VFs", pf->info.hardware.name, own->wanted);
}

static const struct job_type num_vfs_job = {
	.size = sizeof(struct num_vfs_job),
	.run = run,
	.done = done,
};

void num_vfs_advance(struct core *core, struct device *pf)
{
	const int32_t wanted = other_number(core->config, pf);
	const char *kept = wanted >= 0 ? num_vfs_why_kept(core->config, pf) : NULL;
	const struct device *user;
	struct num_vfs_job job = { .core = core, .pf = pf, .wanted = (uint32_t)wanted };

	if (wanted < 0) {
		pf->num_vfs_written = false;
		pointer_free(&pf->num_vfs_error);
		return;
	}
	if (kept) {
		report(pf, (uint32_t)wanted, kept);
		return;
	}
	if (pf->busy || core->scans_done <= core->num_vfs_stale_through || device_is_settling(pf) ||
	    !core_is_due(core, pf->num_vfs_retry_usec))
		return;
	/* Asking again would only destroy and remake them, for ever. */
	if (pf->num_vfs_written && pf->info.num_vfs > 0) {
		report(pf, (uint32_t)wanted, "its driver made another number");
		return;
	}
	user = first_in_use(core, pf, true);
	/* Its VFs are being taken back from VFIO. */
	if (!user && (has_busy_vf(core, pf) || first_in_use(core, pf, false)) &&
	    (uint32_t)wanted <= pf->info.total_vfs) {
		user = first_unprovisioned(core, pf);
		if (!user)
			return;
	}
	if (user) {
		struct error cause;

		if (!waits_for_drain(core, core->config, pf, &cause))
			error_write(&cause, 0, "%s is in use", user->id);
		report(pf, (uint32_t)wanted, cause.message);
		return;
	}
	pf->busy = job_start(core->jobs, &num_vfs_job, NULL, &job);
}

bool num_vfs_is_changing(const struct core *core)
{
	if (jobs_count(core->jobs, &num_vfs_job) || core->scans_done <= core->num_vfs_stale_through)
		return true;
	for (size_t i = 0; i < core->device_count; i++)
		if (!core->devices[i]->num_vfs_error && wanted_change(core, core->devices[i]) >= 0)
			return true;
	return false;
}

static bool names_pf(const struct pf_selectors *selectors, const char *pf)
{
	for (size_t i = 0; i < selectors->count; i++)
		if (text_equal(selectors->items[i].pf, pf))
			return true;
	return false;
}

static bool is_pf_of(const struct pool *pool, const struct device *pf)
{
	return pool_num_vfs_on(pool, &pf->info.hardware) >= 0 ||
	       names_pf(&pool->selectors.pf_names, pf->info.hardware.name) ||
	       names_pf(&pool->selectors.root_devices, pf->id);
}

const char *num_vfs_problem(const struct core *core, const struct pool *pool)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *pf = core->devices[i];

		if (pf->num_vfs_error && is_pf_of(pool, pf))
			return pf->num_vfs_error;
	}
	return NULL;
}

const char *num_vfs_awaited_pf(const struct core *core, const struct pool *pool)
{
	struct error cause;

	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *pf = core->devices[i];

		if (is_pf_of(pool, pf) && waits_for_drain(core, core->config, pf, &cause))
			return pf->info.hardware.name;
	}
	return NULL;
}
