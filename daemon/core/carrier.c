/* SPDX-License-Identifier: Apache-2.0 */
#include "core/carrier.h"

#include <linux/if.h>
#include <linux/if_link.h>

#include "base/log.h"
#include "base/text.h"
#include "core/device.h"

/* For a link that has been set up to get carrier. */
#define GRACE_USEC (10 * USEC_PER_SEC)
/* What is left of that once it has: a driver may still reset it for the new settings. */
#define GRACE_LEFT_USEC (2 * USEC_PER_SEC)
#define LOG_PERIOD_USEC (10 * USEC_PER_SEC)
#define LOG_BURST 4

void carrier_expect(struct attachment *attachment)
{
	attachment->carrier.grace_until_usec = clock_now_usec() + GRACE_USEC;
}

bool carrier_note_link(struct attachment *attachment, uint32_t flags)
{
	struct carrier *carrier = &attachment->carrier;
	const bool down = !(flags & IFF_UP), on = flags & IFF_LOWER_UP;
	const bool news = down != carrier->link_down || on != carrier->link_carrier;

	if (carrier->link_down && !down) {
		carrier_expect(attachment);
		attachment->routes_wanted = true;
		attachment_recheck(attachment);
	}
	carrier->link_down = down;
	carrier->link_carrier = on;
	return news;
}

static bool has_link_state(const struct lease *lease, uint32_t state)
{
	const struct vf_settings *vf = &lease->settings.vf;

	return vf->present[VF_LINK_STATE] && vf->value[VF_LINK_STATE] == state;
}

static enum carrier_state read_link(const struct attachment *attachment)
{
	const struct device_info *hca = &attachment->device->info;
	const struct carrier *carrier = &attachment->carrier;

	if (!attachment->ifindex || carrier->link_down)
		return CARRIER_UNKNOWN;
	/* A macvlan copies the carrier of the link below, which many drivers leave on when down. */
	if (lease_is_share(attachment->lease) && hca->ifindex && !hca->up)
		return CARRIER_OFF;
	return carrier->link_carrier ? CARRIER_ON : CARRIER_OFF;
}

static enum carrier_state read_port(const struct attachment *attachment)
{
	const struct device_info *info = &attachment->device->info;
	/* InfiniBand works with its link down, which then tells nothing. */
	const bool readable = lease_has_user_driver(attachment->lease) ? info->pf_ifindex != 0
								       : info->ifindex && info->up;

	if (!attachment->device->present || !readable ||
	    has_link_state(attachment->lease, IFLA_VF_LINK_STATE_ENABLE))
		return CARRIER_UNKNOWN;
	return info->no_carrier ? CARRIER_OFF : CARRIER_ON;
}

static enum carrier_state decide(struct attachment *attachment)
{
	struct carrier *carrier = &attachment->carrier;
	enum carrier_state state;

	if (attachment->state != ATTACHMENT_ATTACHED ||
	    has_link_state(attachment->lease, IFLA_VF_LINK_STATE_DISABLE))
		return CARRIER_UNKNOWN;
	state = lease_has_link(attachment->lease) ? read_link(attachment) : read_port(attachment);
	if (state == CARRIER_ON && carrier->state != CARRIER_ON &&
	    carrier->grace_until_usec > clock_now_usec() + GRACE_LEFT_USEC)
		carrier->grace_until_usec = clock_now_usec() + GRACE_LEFT_USEC;
	if (state == CARRIER_OFF && !core_is_due(attachment->core, carrier->grace_until_usec))
		return CARRIER_UNKNOWN;
	return state;
}

const char *carrier_cause(const struct attachment *attachment)
{
	const struct device_info *info = &attachment->device->info;

	if (lease_is_share(attachment->lease) && info->ifindex && !info->up)
		return ": its HCA's link is down";
	if (info->hardware.is_vf && info->no_carrier)
		return ": its PF is down or has none";
	return "";
}

static bool may_log(struct attachment *attachment)
{
	struct carrier *carrier = &attachment->carrier;

	if (!core_is_due(attachment->core, carrier->log_due_usec))
		return false;
	/* A quiet time earns a burst, and no more. */
	if (carrier->log_due_usec + (LOG_BURST - 1) * LOG_PERIOD_USEC < clock_now_usec())
		carrier->log_due_usec = clock_now_usec() - (LOG_BURST - 1) * LOG_PERIOD_USEC;
	carrier->log_due_usec += LOG_PERIOD_USEC;
	return true;
}

bool carrier_advance(struct attachment *attachment)
{
	struct carrier *carrier = &attachment->carrier;
	char changes[64] = "";

	carrier->state = decide(attachment);
	if (carrier->state == CARRIER_UNKNOWN)
		return false;
	carrier->unlogged_changes += carrier->off != (carrier->state == CARRIER_OFF);
	carrier->off = carrier->state == CARRIER_OFF;
	if (carrier->unlogged_changes == 0 || !may_log(attachment))
		return false;
	if (carrier->unlogged_changes > 1)
		TEXT_FORMAT(changes, " (%u changes since the last line)",
			    carrier->unlogged_changes);
	carrier->unlogged_changes = 0;
	log_about(carrier->off ? LOG_WARNING : LOG_INFO, attachment->title, attachment->device->id,
		  "%s has %s%s%s", attachment->lease->settings.name,
		  carrier->off ? "no carrier" : "carrier again",
		  carrier->off ? carrier_cause(attachment) : "", changes);
	return true;
}
