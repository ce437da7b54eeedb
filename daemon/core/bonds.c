/* SPDX-License-Identifier: Apache-2.0 */
#include "core/bonds.h"

#include "base/json.h"
#include "base/log.h"
#include "core/attachment.h"
#include "core/carrier.h"
#include "core/workload.h"

#define TAKEOVER_RETRY_USEC (2 * USEC_PER_SEC)

void bond_note_link(struct attachment *attachment, const struct link *link)
{
	const struct settings *settings = &attachment->lease->settings;
	const struct leg_state before = attachment->leg;
	struct leg_state *now = &attachment->leg;
	struct workload *workload = attachment->workload;

	*now = (struct leg_state){ 0 };
	if (link && link->bond_leg && link->master == (int)settings->bond.ifindex)
		*now = (struct leg_state){ true, link->bond_active, link->bond_failures };
	if (now->active == before.active || !workload || !workload_is_running(workload))
		return;
	/* It has the bond's MAC. */
	workload->status_stale = true;
	core_schedule(attachment->core);
	if (now->active && before.known && log_allowed(&attachment->failover_logged_usec))
		log_about(LOG_INFO, attachment->title, attachment->lease->hardware.id,
			  "%s is now the active leg of %s", settings->name, settings->bond.name);
}

static const struct attachment *active_leg(const struct attachment *leg)
{
	const struct workload *workload = leg->workload;

	for (size_t i = 0; workload && i < workload->attachment_count; i++) {
		const struct attachment *other = workload->attachments[i];

		if (other->leg.active &&
		    other->lease->settings.bond.ifindex == leg->lease->settings.bond.ifindex)
			return other;
	}
	return NULL;
}

bool bond_needs_leg(const struct attachment *attachment)
{
	const struct attachment *active;

	if (attachment->state != ATTACHMENT_ATTACHED || !attachment->leg.known ||
	    attachment->leg.active || !attachment->carrier.link_carrier ||
	    carrier_leg_is_cut_off(attachment))
		return false;
	active = active_leg(attachment);
	return active && carrier_leg_is_cut_off(active);
}

void bond_advance(struct attachment *attachment)
{
	if (!bond_needs_leg(attachment)) {
		attachment->takeover_due_usec = 0;
	} else if (core_is_due(attachment->core, attachment->takeover_due_usec)) {
		attachment->takeover_due_usec = clock_now_usec() + TAKEOVER_RETRY_USEC;
		attachment_recheck(attachment);
	}
}

/* With each failOverMac, the bond and its active leg have the same. */
struct hwaddr bond_mac(const struct attachment *leg)
{
	const struct attachment *active = active_leg(leg);

	return active ? active->changes.mac : leg->lease->pod_mac;
}

void bond_leg_to_json(const struct attachment *attachment, struct json *object)
{
	const struct bond *bond = &attachment->lease->settings.bond;
	struct json *json;

	if (!bond->leg)
		return;
	json = json_add_object(object, "bond");
	json_add_text(json, "name", bond->name);
	if (!attachment->leg.known)
		return;
	json_add_bool(json, "active", attachment->leg.active);
	json_add_u64(json, "link_failures", attachment->leg.failures);
}
