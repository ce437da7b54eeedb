/* SPDX-License-Identifier: Apache-2.0 */
#include "core/attachment.h"

#include "base/cleanup.h"
#include "base/clock.h"

#define FROM(state) (1U << ATTACHMENT_##state)
#define FROM_STUCK (FROM(HELD_OPEN) | FROM(QUARANTINED) | FROM(DISOWNED))
#define FROM_RELEASE (FROM(RELEASING) | FROM(ORPHANED) | FROM_STUCK)

static const struct transition {
	unsigned from;
	enum attachment_event event;
	enum attachment_state to;
} transitions[] = {
	{ FROM(RESERVED), ON_JOB_STARTED, ATTACHMENT_ATTACHING },
	{ FROM(ATTACHING) | FROM(LOST), ON_JOB_SUCCEEDED, ATTACHMENT_ATTACHED },
	{ FROM(ATTACHED), ON_JOB_FAILED, ATTACHMENT_LOST },
	{ FROM(ATTACHED) | FROM(LOST), ON_RELEASE, ATTACHMENT_RELEASING },
	{ FROM(ATTACHING) | FROM(ATTACHED) | FROM(LOST), ON_RELEASE_DURING_JOB,
	  ATTACHMENT_CANCELLING },
	{ FROM(CANCELLING), ON_JOB_SUCCEEDED, ATTACHMENT_RELEASING },
	{ FROM(ATTACHING) | FROM(CANCELLING), ON_JOB_FAILED, ATTACHMENT_RELEASING },
	{ FROM_RELEASE, ON_JOB_FAILED, ATTACHMENT_QUARANTINED },
	{ FROM_RELEASE, ON_JOB_FAILED_HELD_OPEN, ATTACHMENT_HELD_OPEN },
	{ FROM_RELEASE, ON_JOB_FAILED_DISOWNED, ATTACHMENT_DISOWNED },
	{ FROM(RESERVED), ON_RECOVERED, ATTACHMENT_ATTACHED },
	{ FROM(RESERVED), ON_RECOVERED_ORPHANED, ATTACHMENT_ORPHANED },
	{ FROM(RESERVED), ON_RECOVERED_QUARANTINED, ATTACHMENT_QUARANTINED },
};

void attachment_transition(struct attachment *attachment, enum attachment_event event)
{
	const unsigned from = 1U << attachment->state;

	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++)
		if (transitions[i].event == event && transitions[i].from & from)
			attachment->state = transitions[i].to;
	if (attachment_is_leaving(attachment) && !attachment->released_usec)
		attachment->released_usec = clock_now_usec();
}

enum device_state attachment_status(const struct attachment *attachment)
{
	static const enum device_state statuses[ATTACHMENT_STATE_COUNT] = {
		[ATTACHMENT_RESERVED] = DEVICE_ATTACHING,
		[ATTACHMENT_ATTACHING] = DEVICE_ATTACHING,
		[ATTACHMENT_ATTACHED] = DEVICE_ATTACHED,
		[ATTACHMENT_LOST] = DEVICE_ATTACHED,
		[ATTACHMENT_CANCELLING] = DEVICE_RELEASING,
		[ATTACHMENT_RELEASING] = DEVICE_RELEASING,
		[ATTACHMENT_ORPHANED] = DEVICE_RELEASING,
		[ATTACHMENT_HELD_OPEN] = DEVICE_RELEASING,
		[ATTACHMENT_QUARANTINED] = DEVICE_QUARANTINED,
		[ATTACHMENT_DISOWNED] = DEVICE_QUARANTINED,
	};

	return statuses[attachment->state];
}

bool attachment_is_leaving(const struct attachment *attachment)
{
	return 1U << attachment->state & (FROM(CANCELLING) | FROM_RELEASE);
}

bool attachment_is_stuck(const struct attachment *attachment)
{
	return 1U << attachment->state & FROM_STUCK;
}

void attachment_recheck(struct attachment *attachment)
{
	attachment->due_usec = 0;
}

struct hwaddr attachment_mac(const struct attachment *attachment)
{
	return lease_mac(attachment->lease, attachment->drift.admin_mac);
}
