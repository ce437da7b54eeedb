/* SPDX-License-Identifier: Apache-2.0 */
#include "core/device.h"

#include <errno.h>

#include "base/cleanup.h"
#include "core/inventory.h"

const char *device_state_name(enum device_state state)
{
	static const char *const names[DEVICE_STATE_COUNT] = {
		[DEVICE_FREE] = "free",
		[DEVICE_ATTACHING] = "attaching",
		[DEVICE_ATTACHED] = "attached",
		[DEVICE_RELEASING] = "releasing",
		[DEVICE_QUARANTINED] = "quarantined",
		[DEVICE_UNAVAILABLE] = "unavailable",
	};

	return names[state];
}

bool device_is_settling(const struct device *device)
{
	return device->settling_until_usec > clock_now_usec();
}

const char *device_pool_name(const struct device *device)
{
	if (device->attachment)
		return device->attachment->lease->pool;
	if (device->pool)
		return device->pool->name;
	return device->damage ? "" : NULL;
}

bool device_is_hca(const struct device *device)
{
	return device->pool && device->pool->mode == POOL_SHARED && !device->share_of[0] &&
	       !device->attachment && !device->damage;
}

const struct hardware *device_hardware(const struct device *device)
{
	return device->attachment ? &device->attachment->lease->hardware : &device->facts.hardware;
}

static bool pf_is_busy(const struct core *core, const struct device *device)
{
	const struct device *pf;

	if (!core->num_vfs_jobs || !device->facts.hardware.is_vf)
		return false;
	pf = inventory_find(core, device->facts.hardware.pf_pci);
	return pf && pf->busy;
}

/* Why it is not for new workloads, whoever has it now. */
static const char *closed_reason(const struct core *core, const struct device *device)
{
	if (!device->pool)
		return "no pool selects it";
	if (strv_contains(&core->cordons.devices, device->id))
		return "it is cordoned";
	if (strv_contains(&core->cordons.pools, device->pool->name))
		return "its pool is cordoned";
	if (device->pool->require_carrier && device->facts.no_carrier)
		return device->facts.hardware.is_vf ? "its PF is down or has no carrier"
						    : "it has no carrier";
	return pf_is_busy(core, device) ? "the number of VFs on its PF is being changed" : NULL;
}

static const char *unavailable_reason(const struct core *core, const struct device *device)
{
	if (!device->present)
		return "it has disappeared";
	if (device->facts.refusal[0])
		return device->facts.refusal;
	if (!device->facts.ifindex && !device_is_settling(device))
		return "it has no link on the host";
	return closed_reason(core, device);
}

enum device_state device_state(const struct core *core, const struct device *device,
			       const char **ret_reason)
{
	static const enum device_state of_attachment[] = {
		[ATTACHMENT_RESERVED] = DEVICE_ATTACHING,
		[ATTACHMENT_ATTACHING] = DEVICE_ATTACHING,
		[ATTACHMENT_ATTACHED] = DEVICE_ATTACHED,
		[ATTACHMENT_RELEASING] = DEVICE_RELEASING,
		[ATTACHMENT_QUARANTINED] = DEVICE_QUARANTINED,
	};

	if (device->damage) {
		*ret_reason = device->damage;
		return DEVICE_QUARANTINED;
	}
	if (device->attachment) {
		*ret_reason = device->attachment->trouble;
		return of_attachment[device->attachment->state];
	}
	*ret_reason = unavailable_reason(core, device);
	if (!*ret_reason && device_is_settling(device))
		*ret_reason = "it is new, and its driver or udev is still setting it up";
	return *ret_reason ? DEVICE_UNAVAILABLE : DEVICE_FREE;
}

static const struct attachment *holder_of(const struct device *device)
{
	const struct attachment *attachment = device->next ? device->next : device->attachment;

	if (!attachment || attachment->release_wanted ||
	    attachment->state == ATTACHMENT_QUARANTINED)
		return NULL;
	return attachment;
}

static void describe_unheld(const struct core *core, const struct device *device,
			    struct candidate *candidate)
{
	const enum device_state state = device_state(core, device, &candidate->reason);

	if (state == DEVICE_QUARANTINED)
		candidate->reason = "it is quarantined";
	else if (device->attachment)
		candidate->reason = device->attachment->trouble ? device->attachment->trouble
								: closed_reason(core, device);
	else
		candidate->reason = unavailable_reason(core, device);

	if (candidate->reason)
		candidate->availability = CANDIDATE_UNAVAILABLE;
	else
		candidate->availability = state == DEVICE_FREE ? CANDIDATE_FREE : CANDIDATE_SOON;
}

int candidates_list(const struct core *core, struct candidates *candidates)
{
	candidates->items = calloc(core->device_count + 1, sizeof(*candidates->items));
	candidates->devices = calloc(core->device_count + 1, sizeof(*candidates->devices));
	if (!candidates->items || !candidates->devices)
		return -ENOMEM;
	for (size_t i = 0; i < core->device_count; i++) {
		struct candidate *candidate = &candidates->items[candidates->count];
		struct device *device = core->devices[i];
		const struct attachment *holder = holder_of(device);

		if (!holder && !device->pool)
			continue;
		candidates->devices[candidates->count++] = device;
		candidate->hardware = device_hardware(device);
		candidate->pool = holder ? holder->lease->pool : device->pool->name;
		if (!holder) {
			describe_unheld(core, device, candidate);
			continue;
		}
		if (strv_add(&candidates->holders, owner_title(&holder->lease->owner).text) < 0)
			return -ENOMEM;
		candidate->availability = CANDIDATE_TAKEN;
		candidate->holder = candidates->holders.items[candidates->holders.count - 1];
		candidate->held = &holder->lease->settings;
	}
	return 0;
}

void candidates_clear(struct candidates *candidates)
{
	pointer_free(&candidates->items);
	pointer_free(&candidates->devices);
	strv_clear(&candidates->holders);
}
