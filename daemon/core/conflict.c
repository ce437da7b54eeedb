/* SPDX-License-Identifier: Apache-2.0 */
#include "core/conflict.h"

#include "base/error.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/device.h"
#include "plan/plan.h"

/* Whose MAC and addresses count. */
enum conflict_scope {
	SCOPE_STAYING, /* of other workloads in the pool or on the network: a reason to refuse */
	SCOPE_LEAVING, /* of devices that may still answer to them: a reason to wait */
};

static bool is_in_scope(const struct attachment *attachment, const struct attachment *other,
			enum conflict_scope scope)
{
	if (attachment_status(other) == DEVICE_RELEASING)
		return scope == SCOPE_LEAVING;
	if (scope == SCOPE_LEAVING ? other->state != ATTACHMENT_QUARANTINED
				   : !other->workload || other->workload == attachment->workload)
		return false;
	return text_equal(other->lease->pool, attachment->lease->pool) ||
	       plan_same_network(&other->lease->settings, &attachment->lease->settings);
}

/* The planner has compared what is asked for with what those that stay asked for. */
static const struct attachment *find_holder(const struct attachment *attachment,
					    enum conflict_scope scope)
{
	const struct settings *wanted = &attachment->lease->settings;
	const struct core *core = attachment->core;

	for (size_t i = 0; i < core->device_count; i++) {
		const struct attachment *other = core->devices[i]->attachment;

		if (other && is_in_scope(attachment, other, scope) &&
		    (addressing_shared(&wanted->addressing, &other->lease->assigned) ||
		     (scope == SCOPE_LEAVING &&
		      plan_settings_conflict(wanted, &other->lease->settings))))
			return other;
	}
	return NULL;
}

int conflict_check_addresses(const struct attachment *attachment, struct error *error)
{
	const struct addressing *wanted = &attachment->lease->settings.addressing;
	const struct attachment *other =
		wanted->address_count ? find_holder(attachment, SCOPE_STAYING) : NULL;

	if (!other)
		return 0;
	return error_set(error, -EADDRINUSE, "the address %s is held by %s",
			 ip_text(addressing_shared(wanted, &other->lease->assigned)).text,
			 other->title);
}

static const struct attachment *holder_of_bandwidth(const struct attachment *attachment)
{
	const struct attachment *leaving = NULL;
	const struct lease *lease = attachment->lease;
	const struct core *core = attachment->core;
	uint64_t booked_mbps = lease_rate(lease);

	for (size_t i = 0; lease_rate(lease) > 0 && i < core->device_count; i++) {
		const struct attachment *other = core->devices[i]->attachment;

		if (!other || other->state == ATTACHMENT_RESERVED ||
		    lease_rate(other->lease) == 0 ||
		    !text_equal(other->lease->hardware.pf_pci, lease->hardware.pf_pci))
			continue;
		booked_mbps += lease_rate(other->lease);
		if (leaving ? attachment_status(other) == DEVICE_RELEASING
			    : attachment_is_leaving(other))
			leaving = other;
	}
	return booked_mbps > attachment->device->info.speed_mbps ? leaving : NULL;
}

const struct attachment *conflict_of(const struct attachment *attachment)
{
	const struct attachment *other;

	if (attachment->device->attachment != attachment)
		return attachment->device->attachment;
	other = find_holder(attachment, SCOPE_LEAVING);
	return other ? other : holder_of_bandwidth(attachment);
}
