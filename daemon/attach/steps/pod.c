/* SPDX-License-Identifier: Apache-2.0 */
/* The steps inside the workload. The move out drops their work, so few need an undo. */
#include "attach/steps.h"
#include "base/log.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/pod_addressing.h"
#include "kernel/ip/pod_routing.h"

static int apply_sysctls(struct lease_op *op, struct error *error)
{
	return pod_sysctls_apply(op->pod, &op->lease->settings, error);
}

const struct step step_sysctls = { .name = "sysctls", .apply = apply_sysctls };

static int bring_up(struct lease_op *op, struct error *error)
{
	return link_set_up(op->pod, op->link.ifindex, true, error);
}

const struct step step_up = { .name = "up", .apply = bring_up };

static int add_addresses(struct lease_op *op, struct error *error)
{
	return pod_addresses_add(op->pod, op->link.ifindex, &op->lease->assigned, error);
}

/* The link must stop answering for an address before IPAM can hand that out again. */
static int flush_addresses(struct lease_op *op, struct error *error)
{
	if (!op->lease->settings.ipam && !op->lease->settings.address_space[0])
		return 0;
	return pod_addresses_flush(op->at, op->link.ifindex, error);
}

const struct step step_addresses = {
	.name = "addresses",
	.apply = add_addresses,
	.undo = flush_addresses,
	.undo_place = UNDO_AWAY,
};

static struct pod_routing routing_of(const struct lease_op *op)
{
	return (struct pod_routing){
		.netlink = op->pod,
		.ifindex = op->link.ifindex,
		.position = op->lease->position,
		.settings = &op->lease->settings,
		.assigned = &op->lease->assigned,
	};
}

static int add_routes(struct lease_op *op, struct error *error)
{
	const struct pod_routing routing = routing_of(op);
	const struct lease *lease = op->lease;
	int r = pod_routes_add(&routing, error);

	/* Like routes, they go when the link is set down. */
	if (r == 0 && lease->settings.inherit_addresses && lease_has_own_link(lease))
		r = host_addressing_add_neighbours(op->pod, op->link.ifindex,
						   lease->baseline->addressing, error);
	return r < 0 ? r : pod_rules_add(&routing, error);
}

static int remove_rules(struct lease_op *op, struct error *error)
{
	const struct pod_routing routing = routing_of(op);

	return op->pod ? pod_rules_remove(&routing, error) : 0;
}

const struct step step_routes = { .name = "routes", .apply = add_routes, .undo = remove_rules };

/* The attach does not wait for carrier. Later checks come back to this until there is one. */
static int announce(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	int r = 0;

	if (lease->assigned.address_count > 0)
		r = pod_announce(op->pod, op->link.ifindex, &lease->assigned, error);
	lease->announced = r != -ENOLINK;
	if (r < 0 && lease->announced)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id, "%s",
			  error->message);
	return 0;
}

const struct step step_announce = { .name = "announce", .apply = announce };
