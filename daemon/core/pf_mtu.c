/* SPDX-License-Identifier: Apache-2.0 */
#include "core/pf_mtu.h"

#include <sys/param.h>

#include "attach/provision.h"
#include "base/error.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/text.h"
#include "core/device.h"
#include "core/inventory.h"
#include "core/num_vfs.h"
#include "core/workload.h"
#include "plan/select.h"
#include "store/mtu_change.h"

#define RETRY_USEC (30 * USEC_PER_SEC)

struct mtu_job {
	struct core *core;
	struct device *pf;
	const struct paths *paths;
	struct mtu_change change;
	struct mtu_change stored;
};

static bool is_pf(const struct device *device)
{
	return device->present && device->info.total_vfs > 0 && device->info.ifindex &&
	       !device->share_of[0];
}

/* The daemon may have been killed on either side of its last write. */
static uint32_t original_mtu(const struct device *pf)
{
	const struct mtu_change *last = &pf->mtu_change;
	const uint32_t mtu = pf->info.mtu;

	return last->original && (mtu == last->from || mtu == last->to) ? last->original : mtu;
}

static bool has_leased_vf(const struct core *core, const struct device *pf)
{
	for (size_t i = 0; i < core->device_count; i++)
		if (device_lease(core->devices[i]) != DEVICE_UNLEASED &&
		    text_equal(device_hardware(core->devices[i])->pf_pci, pf->id))
			return true;
	return false;
}

/* The MTU to write now, or 0. It may be the one that the PF has, if only the file is to go. */
static uint32_t next_mtu(const struct core *core, const struct device *pf)
{
	uint32_t wanted;

	if (!is_pf(pf))
		return 0;
	wanted = MAX(original_mtu(pf), select_pf_mtu(core->config, &pf->info.hardware));
	if (wanted < pf->info.mtu)
		return has_leased_vf(core, pf) ? 0 : wanted;
	return wanted > pf->info.mtu || (pf->mtu_change.original && wanted == original_mtu(pf))
		       ? wanted
		       : 0;
}

static void report(struct device *pf, uint32_t wanted, const char *cause)
{
	struct error text;

	error_write(&text, 0, "PF %s has the MTU %u, not %u: %s", pf->info.hardware.name,
		    pf->info.mtu, wanted, cause);
	if (pf->mtu_error && text_equal(pf->mtu_error, text.message))
		return;
	text_replace(&pf->mtu_error, text.message);
	log_about(LOG_WARNING, NULL, pf->id, "%s", text.message);
}

static int run(void *data, struct error *error)
{
	struct mtu_job *own = data;

	return provision_mtu(own->paths, own->pf->id, &own->change, &own->stored, error);
}

static void done(void *data, int result, struct error *error)
{
	struct mtu_job *own = data;
	struct device *pf = own->pf;

	pf->busy = false;
	pf->mtu_change = own->stored;
	pf->stale_through = own->core->num_vfs_stale_through = own->core->scans_started;
	inventory_request_scan(own->core, true);
	if (result < 0) {
		pf->mtu_retry_usec = clock_now_usec() + RETRY_USEC;
		report(pf, own->change.to, error->message);
		return;
	}
	if (own->change.to != own->change.from)
		log_about(LOG_INFO, NULL, pf->id, "%s now has the MTU %u", pf->info.hardware.name,
			  own->change.to);
	pf->info.mtu = own->change.to;
	pointer_free(&pf->mtu_error);
	workloads_retry(own->core, true);
}

static const struct job_type mtu_job = {
	.size = sizeof(struct mtu_job),
	.run = run,
	.done = done,
};

void pf_mtu_advance(struct core *core, struct device *pf)
{
	const uint32_t wanted = next_mtu(core, pf);
	const char *kept = wanted > pf->info.mtu ? num_vfs_why_kept(core->config, pf) : NULL;
	struct mtu_job job;

	if (!wanted)
		pointer_free(&pf->mtu_error);
	if (kept)
		report(pf, wanted, kept);
	if (!wanted || kept || pf->busy || device_is_settling(pf) ||
	    !core_is_due(core, pf->mtu_retry_usec))
		return;
	job = (struct mtu_job){
		.core = core,
		.pf = pf,
		.paths = &core->paths,
		.change = { .original = original_mtu(pf), .from = pf->info.mtu, .to = wanted },
		.stored = pf->mtu_change,
	};
	pf->busy = job_start(core->jobs, &mtu_job, NULL, &job);
}

bool pf_mtu_is_changing(const struct core *core)
{
	for (size_t i = 0; i < core->device_count; i++)
		if (!core->devices[i]->mtu_error && next_mtu(core, core->devices[i]))
			return true;
	return jobs_count(core->jobs, &mtu_job) > 0;
}

const char *pf_mtu_reason(const struct core *core, const struct device *vf)
{
	const struct device *pf =
		vf->pool->pf_mtu ? device_find(core, vf->info.hardware.pf_pci) : NULL;

	if (!pf || !is_pf(pf) || pf->info.mtu >= vf->pool->pf_mtu)
		return NULL;
	return pf->mtu_error ?: "the MTU of its PF is being raised";
}
