/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/builtin_ipam.h"

#include "attach/bond_leg.h"
#include "base/log.h"
#include "ipam/address_table.h"
#include "kernel/netlink/netlink.h"
#include "store/address_record.h"
#include "store/lease_file.h"

static int ask_loop(struct lease_op *op)
{
	netlink_trim(op->host);
	netlink_trim(op->pod);
	op->grant.state = GRANT_AWAITED;
	op->next_step--;
	return -EINPROGRESS;
}

/* Returns whether another host has one of them. */
static bool is_taken(struct lease_op *op)
{
	const struct lease *lease = op->lease;
	struct error error;
	int r;

	if (!op->grant.probe_wanted || !lease_has_link(lease))
		return false;
	r = pod_probe(op->pod, lease_op_ifindex(op), &lease->assigned, &op->grant.answer, &error);
	op->grant.probed = r == 0;
	if (r < 0 && r != -EADDRINUSE)
		log_about(LOG_INFO, owner_title(&lease->owner).text, lease->hardware.id,
			  "the addresses of %s are not probed: %s", lease->settings.name,
			  error.message);
	return r == -EADDRINUSE;
}

int builtin_ipam_apply(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;

	if (op->grant.state != GRANT_GIVEN)
		return ask_loop(op);
	if (is_taken(op))
		return ask_loop(op);
	if (address_record_save(op->paths->state_dir, lease, error) < 0)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "only its lease has its addresses: %s", error->message);
	/* Before they are on the link, so that a restart gives them to nobody else. */
	return lease_file_save(op->paths->runtime_dir, lease, error);
}

void builtin_ipam_undo(struct lease_op *op)
{
	address_record_remove(op->paths->state_dir, op->lease->token);
	address_table_remove(op->addresses, op->lease);
	if (op->lease->settings.ipam)
		addressing_clear(&op->lease->assigned);
}
