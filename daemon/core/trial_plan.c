/* SPDX-License-Identifier: Apache-2.0 */
/* Which device a trial gets, and when it gives that up. */
#include "base/array.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "core/allocator.h"
#include "core/attachment.h"
#include "core/device.h"
#include "core/trial.h"
#include "core/workload.h"

/* One that udev is still setting up, as after a rebind, is worth waiting for. */
static bool is_free(const struct candidates *candidates, size_t index)
{
	const struct candidate *candidate = &candidates->items[index];

	return candidate->pool && !candidates->devices[index]->attachment &&
	       (candidate->availability == CANDIDATE_FREE ||
		candidate->availability == CANDIDATE_SOON);
}

int trial_list_devices(const struct core *core, struct json *devices)
{
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };

	if (candidates_list(core, &candidates) < 0 || allocators_withhold(core, &candidates) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < candidates.count; i++) {
		const struct candidate *candidate = &candidates.items[i];
		const struct hardware *hardware = candidate->hardware;
		struct json *row;

		if (!is_free(&candidates, i))
			continue;
		row = json_add_object(devices, NULL);
		json_add_text(row, "id", candidates.devices[i]->id);
		json_add_text(row, "pool", candidate->pool);
		json_add_text(row, "card",
			      candidate->share_of
				      ?: hardware->is_vf ? hardware->pf_pci
							 : NULL);
	}
	return 0;
}

int trial_plan(struct workload *workload, struct plan *ret, struct error *error)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	struct iface_request *iface = ARRAY_ADD(plan.ifaces, plan.count);
	const struct trial *trial = workload->trial;

	strv_clear(&workload->request.policies);
	if (!iface || settings_copy(&trial->interface.settings, &iface->settings) < 0 ||
	    strv_add(&workload->request.policies, TRIAL_POLICY) < 0)
		return error_no_memory(error);
	iface->policy = &trial->policy;
	iface->interface = &trial->interface;
	iface->numa = trial->interface.numa;
	iface->pool = config_pool(workload->core->config, trial->interface.pool);
	if (!iface->pool)
		return error_set(error, -ENOENT, "there is no pool %s", trial->interface.pool);
	*ret = TAKE_STRUCT(plan);
	return 0;
}

int trial_narrow(const struct workload *workload, struct candidates *candidates,
		 struct error *error)
{
	const struct trial *trial = workload->trial;
	bool found = false;

	if (allocators_withhold(workload->core, candidates) < 0)
		return error_no_memory(error);
	for (size_t i = 0; i < candidates->count; i++) {
		struct candidate *candidate = &candidates->items[i];

		if (text_equal(candidates->devices[i]->id, trial->device)) {
			found = is_free(candidates, i) &&
				text_equal(candidate->pool, trial->interface.pool);
		} else if (candidate->availability < CANDIDATE_TAKEN) {
			candidate->availability = CANDIDATE_UNAVAILABLE;
			candidate->reason = "it is not the one to be tested";
		}
	}
	return found ? 0 : error_set(error, -ENOSPC, "%s is not free", trial->device);
}

static bool is_in_the_way(const struct lease *own, const struct lease *lease)
{
	return text_equal(own->hardware.id, lease->hardware.id) ||
	       (lease_rate(own) && lease_rate(lease) &&
		text_equal(own->hardware.pf_pci, lease->hardware.pf_pci));
}

void trials_yield(struct core *core, const struct lease *lease)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (workload->trial && workload->attachment_count > 0 &&
		    is_in_the_way(workload->attachments[0]->lease, lease))
			workload_end(workload);
	}
}
