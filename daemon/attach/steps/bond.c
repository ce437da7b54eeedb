/* SPDX-License-Identifier: Apache-2.0 */
/* Joining a bond. The legs attach side by side, so whichever comes first makes it. */
#include <net/if_arp.h>

#include "attach/bond_leg.h"
#include "attach/locate.h"
#include "attach/steps.h"
#include "base/log.h"
#include "kernel/link/attributes.h"
#include "kernel/link/masters.h"
#include "model/tuning.h"

static int join(struct lease_op *op, struct error *error)
{
	const struct settings *settings = &op->lease->settings;
	const struct bond *bond = &settings->bond;
	int r;

	if (!bond->leg)
		return 0;
	if (op->link.type != ARPHRD_ETHER)
		return error_set(error, -EOPNOTSUPP, "a bond needs Ethernet links");
	/* A leg gets the bond's MTU as it joins. It has been down since the move, as it must be. */
	r = master_add_bond(op->pod, bond, settings->mtu ?: op->link.mtu, error);
	if (r < 0)
		return r;
	r = master_set(op->pod, op->link.ifindex, (int)bond->ifindex, error);
	if (r < 0)
		return error_prefix(error, r, "cannot join the bond %s", bond->name);
	/* TCP sizes its packets by the bond, which takes large ones only once it has a leg. */
	if (settings->tuning)
		r = attributes_tune_sizes(op->pod, (int)bond->ifindex, &settings->tuning->numbers,
					  error);
	if (r < 0)
		return error_prefix(error, r, "cannot tune the bond %s", bond->name);
	if (settings->mac.length && !op->lease->was_attached)
		return link_set_mac(op->pod, (int)bond->ifindex, &settings->mac, error);
	return 0;
}

/* The first leg takes the bond with it, having given its addresses back. The second removes it only
 * if it is empty: the first may have ended before the second made it, or may never have begun. */
static int leave(struct lease_op *op, struct error *error)
{
	const struct bond *bond = &op->lease->settings.bond;
	int r = 0;

	if (!bond->leg || !op->pod)
		return 0;
	if (op->at == op->pod && op->link.master == (int)bond->ifindex)
		r = master_set(op->pod, op->link.ifindex, 0, error);
	if (r < 0)
		return error_prefix(error, r, "cannot leave the bond %s", bond->name);
	if (bond_stays(op->lease))
		return 0;
	if (bond->leg == BOND_SECOND_LEG)
		r = master_count_links(op->pod, (int)bond->ifindex, error);
	if (r == 0)
		r = master_remove(op->pod, (int)bond->ifindex, error);
	return r < 0 ? error_prefix(error, r, "cannot remove the bond %s", bond->name) : 0;
}

const struct step step_bond = { .name = "bond", .apply = join, .undo = leave };

void bond_follow_up(struct lease_op *op)
{
	const struct lease *lease = op->lease;
	const struct bond *bond = &lease->settings.bond;
	struct error error;

	if (op->take_over &&
	    (master_choose_leg(op->pod, (int)bond->ifindex, op->link.ifindex, &error) < 0 ||
	     locate_refresh(op, &error) < 0))
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "cannot make %s the active leg of %s: %s", lease->settings.name,
			  bond->name, error.message);
	/* A failover changes the bond's MAC, which flushes them. */
	neighbours_add(op, NULL);
	bond_merge_state(op->pod, -1, bond, &op->link);
}
