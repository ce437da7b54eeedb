/* SPDX-License-Identifier: Apache-2.0 */
#include "core/conflict.h"

#include "base/text.h"
#include "plan/plan.h"
#include "core/device.h"
#include "core/attachment.h"

static bool may_still_answer(const struct attachment *other, const struct lease *lease)
{
	return other->state == ATTACHMENT_RELEASING ||
	       (other->state == ATTACHMENT_QUARANTINED && !other->identity_cleared &&
		(text_equal(other->lease->pool, lease->pool) ||
		 plan_same_network(&other->lease->settings, &lease->settings)));
}

static const struct attachment *holder_of_identity(const struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;
	const struct core *core = attachment->core;

	for (size_t i = 0; i < core->device_count; i++) {
		const struct attachment *other = core->devices[i]->attachment;

		if (other && may_still_answer(other, lease) &&
		    (plan_settings_conflict(&lease->settings, &other->lease->settings) ||
		     addressing_shared(&lease->settings.addressing, &other->lease->assigned)))
			return other;
	}
	return NULL;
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
		if (other->state == ATTACHMENT_RELEASING ||
		    (other->state == ATTACHMENT_QUARANTINED && !leaving))
			leaving = other;
	}
	return booked_mbps > attachment->device->info.speed_mbps ? leaving : NULL;
}

const struct attachment *conflict_of(const struct attachment *attachment)
{
	const struct attachment *other;

	if (attachment->device->attachment != attachment)
		return attachment->device->attachment;
	other = holder_of_identity(attachment);
	return other ? other : holder_of_bandwidth(attachment);
}
