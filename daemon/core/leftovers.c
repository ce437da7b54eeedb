/* SPDX-License-Identifier: Apache-2.0 */
#include "core/leftovers.h"

#include <limits.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/device.h"
#include "core/lifecycle.h"
#include "core/store/debt.h"
#include "kernel/uppers_probe.h"

bool leftovers_are_final(const struct core *core)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->attachment ? !device->attachment->trouble
				       : device->pinned && !device->damage)
			return false;
	}
	/* A debt that has failed waits for its backoff. */
	return core->workload_count == 0 && (!core->debts_due_usec || core->debts_backoff_usec) &&
	       core_is_settled(core) && core_is_idle(core);
}

static const char *reason_of(const struct core *core, const struct device *device)
{
	const char *reason;

	if (!device->attachment && !device->damage && !(device->origin.known && device->present))
		return NULL;
	device_state(core, device, &reason);
	return reason ? reason : "its release has not ended";
}

static void report_debt(const char *state_dir, const char *token)
{
	CLEANUP(debt_clear) struct debt debt = { 0 };
	char title[2 * OWNER_TEXT_SIZE];
	struct error error;

	if (debt_load(state_dir, token, &debt, &error) < 0) {
		log_error("IPAM record %s/ipam/%s.json: %s", state_dir, token, error.message);
		return;
	}
	TEXT_FORMAT(title, "%s/%s", debt.namespace, debt.name);
	log_about(LOG_ERR, title, NULL,
		  "the address of %s is not freed; its record is %s/ipam/%s.json", debt.interface,
		  state_dir, token);
}

int leftovers_report(const struct core *core, struct error *error)
{
	CLEANUP(strv_clear) struct strv debts = { 0 };
	size_t devices = 0;
	bool damaged = false;

	for (size_t i = 0; i < core->device_count; i++) {
		const char *reason = reason_of(core, core->devices[i]);

		if (reason)
			log_about(LOG_ERR, NULL, core->devices[i]->id, "not given back: %s",
				  reason);
		devices += reason != NULL;
		damaged = damaged || core->devices[i]->damage;
	}
	if (debt_list(core->paths.state_dir, &debts) < 0)
		return error_set(error, -EIO, "cannot list the IPAM records");
	if (devices == 0 && debts.count == 0)
		return 0;
	for (size_t i = 0; i < debts.count; i++)
		report_debt(core->paths.state_dir, debts.items[i]);
	return error_set(error, -EBUSY,
			 "devices left: %zu, IPAM leases left: %zu; %s and run this again", devices,
			 debts.count,
			 damaged ? "start the daemon for vfplugctl repair, then stop it"
				 : "remove the causes");
}

void leftovers_remove_pins(const struct paths *paths)
{
	char counters[PATH_MAX];

	uppers_probe_unpin(paths->bpf_dir);
	TEXT_FORMAT(counters, "%s/counters", paths->bpf_dir);
	rmdir(counters);
	rmdir(paths->bpf_dir);
}
