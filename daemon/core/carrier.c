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
	return carrier->link_carrier && !carrier_leg_is_cut_off(attachment) ? CARRIER_ON
									    : CARRIER_OFF;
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

static bool may_log(struct core *core, uint64_t *due_usec)
{
	if (!core_is_due(core, *due_usec))
		return false;
	clock_spend(due_usec, LOG_PERIOD_USEC, LOG_BURST);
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
	if (carrier->unlogged_changes == 0 || !may_log(attachment->core, &carrier->log_due_usec))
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

void carrier_note_pf(struct core *core, const struct device_info *vf)
{
	struct device *pf = device_find(core, vf->hardware.pf_pci);

	if (pf)
		pf->carrier.off = vf->no_carrier;
}

static size_t count_leased_vfs(const struct core *core, const struct device *pf)
{
	size_t count = 0;

	for (size_t i = 0; i < core->device_count; i++) {
		const struct attachment *attachment = core->devices[i]->attachment;

		count += attachment && attachment_status(attachment) == DEVICE_ATTACHED &&
			 text_equal(attachment->lease->hardware.pf_pci, pf->id);
	}
	return count;
}

void carrier_advance_pf(struct core *core, struct device *pf)
{
	struct pf_carrier *carrier = &pf->carrier;
	const char *name = pf->info.hardware.name[0] ? pf->info.hardware.name : pf->id;
	size_t count;

	if (carrier->off == carrier->was_off || !may_log(core, &carrier->log_due_usec))
		return;
	carrier->was_off = carrier->off;
	count = carrier->off ? count_leased_vfs(core, pf) : 0;
	if (count > 0)
		log_about(LOG_WARNING, NULL, pf->id,
			  "the PF %s is down or has no carrier, with %zu of its VFs in workloads",
			  name, count);
	else if (carrier->logged)
		log_about(LOG_INFO, NULL, pf->id, "the PF %s has carrier again", name);
	carrier->logged = count > 0;
}
