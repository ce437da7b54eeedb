/* SPDX-License-Identifier: Apache-2.0 */
#include "core/unreleased.h"

#include <limits.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/availability.h"
#include "core/device.h"
#include "core/lifecycle.h"
#include "kernel/bpf/uppers_probe.h"
#include "store/ipam_record.h"

bool unreleased_are_final(const struct core *core)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->attachment && !device->attachment->problem)
			return false;
	}
	/* An IPAM record that has failed waits for its backoff. */
	return core->workload_count == 0 &&
	       (!core->ipam_gc_due_usec || core->ipam_gc_backoff_usec) && core_is_settled(core) &&
	       core_is_idle(core);
}

static const char *reason_of(const struct core *core, const struct device *device)
{
	const char *reason;

	if (device->mtu_change.original && device->present && device->info.ifindex)
		return device->mtu_error ?: "it keeps its pfMtu while one of its VFs is leased";
	if (device_lease(device) == DEVICE_UNLEASED &&
	    !(device->original_driver.known && device->present))
		return NULL;
	device_state(core, device, &reason);
	return reason ? reason : "its release has not ended";
}

static void report_record(const char *state_dir, const char *token)
{
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };
	char title[2 * OWNER_TEXT_SIZE];
	struct error error;

	if (ipam_record_load(state_dir, token, &record, &error) < 0) {
		log_error("IPAM record %s/ipam/%s.json: %s", state_dir, token, error.message);
		return;
	}
	TEXT_FORMAT(title, "%s/%s", record.namespace, record.name);
	log_about(LOG_ERR, title, NULL,
		  "the address of %s is not freed; its record is %s/ipam/%s.json", record.interface,
		  state_dir, token);
}

int unreleased_report(const struct core *core, struct error *error)
{
	CLEANUP(strv_clear) struct strv tokens = { 0 };
	size_t devices = 0;
	bool damaged = false;

	for (size_t i = 0; i < core->device_count; i++) {
		const char *reason = reason_of(core, core->devices[i]);

		if (reason)
			log_about(LOG_ERR, NULL, core->devices[i]->id, "not given back: %s",
				  reason);
		devices += reason != NULL;
		damaged = damaged || core->devices[i]->lease_error;
	}
	if (ipam_record_list(core->paths.state_dir, &tokens) < 0)
		return error_set(error, -EIO, "cannot list the IPAM records");
	if (devices == 0 && tokens.count == 0)
		return 0;
	for (size_t i = 0; i < tokens.count; i++)
		report_record(core->paths.state_dir, tokens.items[i]);
	return error_set(error, -EBUSY,
			 "devices left: %zu, IPAM leases left: %zu; %s and run this again", devices,
			 tokens.count,
			 damaged ? "start the daemon for vfplugctl repair, then stop it"
				 : "remove the causes");
}

void unreleased_remove_pins(const struct paths *paths)
{
	char counters[PATH_MAX];

	uppers_probe_unpin(paths->bpf_dir);
	TEXT_FORMAT(counters, "%s/counters", paths->bpf_dir);
	rmdir(counters);
	rmdir(paths->bpf_dir);
}
