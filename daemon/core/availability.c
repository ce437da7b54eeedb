/* SPDX-License-Identifier: Apache-2.0 */
#include "core/availability.h"

#include "attach/kind_ops.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/cordon.h"
#include "core/num_vfs.h"
#include "core/pf_mtu.h"
#include "core/provision.h"
#include "core/shares.h"
#include "core/workload.h"
#include "kernel/scan/card.h"
#include "kernel/scan/rdma_fitness.h"
#include "plan/select.h"

const char *pool_rdma_reason(const struct core *core, const struct pool *pool)
{
	if (pool->is_rdma && core->rdma_mode == RDMA_ABSENT)
		return "the kernel has no RDMA support loaded";
	if ((pool_flags(pool) & KIND_SHARED) && core->rdma_mode == RDMA_EXCLUSIVE)
		return "an HCA cannot be shared while the kernel's RDMA namespace mode is exclusive; see rdma system set netns shared";
	return NULL;
}

/* Why it is not for new workloads, whoever has it now, or NULL. */
static const char *device_closed_reason(const struct core *core, const struct device *device)
{
	const char *cordon = cordon_reason(core, device);

	if (!device->pool)
		return "no pool selects it";
	if (device->past_limit)
		return "it is past the limit of 4096 devices";
	if (cordon)
		return cordon;
	if (device->pool->require_carrier && device->info.no_carrier)
		return device->info.hardware.is_vf ? "its PF is down or has no carrier"
						   : "it has no carrier";
	if (num_vfs_pf_is_busy(core, device))
		return "the number of VFs on its PF is being changed";
	return pf_mtu_reason(core, device) ?: pool_rdma_reason(core, device->pool);
}

/* What keeps a device from being given away does not count for one that is shared. */
static const char *exclusive_reason(const struct core *core, const struct device *device)
{
	const char *host_use =
		host_use_of(&device->info, device->pool && device->pool->allow_default_route);

	if (host_use)
		return host_use;
	if (device->pool && device->pool->needs_address && device->info.ifindex &&
	    !device->info.addressed)
		return NO_ADDRESS_TO_INHERIT;
	if (shares_are_held(core, device))
		return "workloads still have shares of it";
	return provision_reason(core, device);
}

static const char *own_reason(const struct core *core, const struct device *device)
{
	const struct device_info *info = &device->info;
	const enum lease_kind kind =
		device->pool ? pool_kind(device->pool, info->hardware.link_type) : 0;
	const char *reason =
		lease_kinds[kind].flags & KIND_SHARED ? NULL : exclusive_reason(core, device);

	if (!reason && card_left_unbound(info))
		reason = "it has no driver, since its PF has sriov_drivers_autoprobe off";
	return reason ? reason : kind_ops[kind]->unavailable(info, device_is_settling(device));
}

static const char *unavailable_reason(const struct core *core, const struct device *device)
{
	const char *reason = device->present ? own_reason(core, device) : "it has disappeared";

	if (!reason)
		reason = device_closed_reason(core, device);
	return reason ? reason
		      : rdma_unfit_reason(&device->info, device->pool->is_rdma, core->rdma_mode);
}

enum device_state device_state(const struct core *core, const struct device *device,
			       const char **ret_reason)
{
	if (device_lease(device) == DEVICE_LEASE_LOST) {
		*ret_reason = device->lease_error;
		return DEVICE_QUARANTINED;
	}
	if (device->attachment) {
		*ret_reason = device->attachment->problem;
		return attachment_status(device->attachment);
	}
	*ret_reason = unavailable_reason(core, device);
	if (!*ret_reason && device_is_settling(device))
		*ret_reason = "it is new, and its driver or udev is still setting it up";
	return *ret_reason ? DEVICE_UNAVAILABLE : DEVICE_FREE;
}

void shares_count(const struct core *core, const struct device *hca,
		  size_t counts[DEVICE_STATE_COUNT])
{
	const struct share_span span = shares_of(core, hca);
	const char *reason;

	for (size_t i = span.first; i < span.end; i++)
		if (device_pool_name(core->devices[i]))
			counts[device_state(core, core->devices[i], &reason)]++;
}

static const struct attachment *holder_of(const struct device *device)
{
	const struct attachment *attachment = device->next ? device->next : device->attachment;

	if (!attachment || attachment_is_leaving(attachment))
		return NULL;
	return attachment->workload && attachment->workload->trial ? NULL : attachment;
}

/* Why a device that is being released cannot be promised to the next workload. */
static const char *leaving_reason(const struct core *core, const struct device *device)
{
	const struct lease *lease = device->attachment->lease;
	const struct pool *pool = device->pool;

	if (device->attachment->problem)
		return device->attachment->problem;
	if (pool && (!kind_is_for(lease->kind, pool->device_type, pool_flags(pool) & KIND_SHARED) ||
		     (pool->is_rdma && !lease_has_rdma(lease))))
		return "it is being released from a pool of another kind";
	return device_closed_reason(core, device);
}

static void describe_unheld(const struct core *core, const struct device *device,
			    struct candidate *candidate)
{
	const enum device_state state = device_state(core, device, &candidate->reason);

	if (state == DEVICE_QUARANTINED)
		candidate->reason = "it is quarantined";
	else if (device->attachment)
		candidate->reason = leaving_reason(core, device);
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
		const struct attachment *booker = holder ? holder : device->attachment;

		if ((!booker && !device->pool) || device_is_hca(device))
			continue;
		candidates->devices[candidates->count++] = device;
		candidate->hardware = device_hardware(device);
		candidate->pool = holder	 ? holder->lease->pool
				  : device->pool ? device->pool->name
						 : NULL;
		candidate->share_of = device->share_of[0] ? device->share_of : NULL;
		candidate->rail = device->pool && text_equal(device->pool->name, candidate->pool)
					  ? select_rail(device->pool, candidate->hardware)
					  : RAIL_NONE;
		candidate->pf_driver = device->info.pf_driver;
		candidate->pf_speed_mbps = device->info.speed_mbps;
		candidate->booked_mbps = booker ? lease_rate(booker->lease) : 0;
		if (!holder) {
			describe_unheld(core, device, candidate);
			continue;
		}
		candidate->availability = CANDIDATE_TAKEN;
		candidate->holder = holder->title;
		candidate->held = &holder->lease->settings;
		candidate->owner = holder->workload ? &holder->workload->owner : NULL;
		candidate->draining =
			holder->problem || device_closed_reason(core, device) ||
			!text_equal(device->pool ? device->pool->name : "", candidate->pool);
	}
	return 0;
}

int candidates_withhold(struct candidates *candidates, size_t index, const char *format, ...)
{
	struct candidate *candidate = &candidates->items[index];
	struct strv *texts = &candidates->reasons;
	struct error reason;

	TEXT_FORMAT_ARGUMENTS(reason.message, format);
	if (strv_add(texts, reason.message) < 0)
		return -ENOMEM;
	candidate->availability = CANDIDATE_UNAVAILABLE;
	candidate->reason = texts->items[texts->count - 1];
	candidate->booked_mbps = 0;
	return 0;
}

void candidates_clear(struct candidates *candidates)
{
	pointer_free(&candidates->items);
	pointer_free(&candidates->devices);
	strv_clear(&candidates->reasons);
}
