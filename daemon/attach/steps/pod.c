/* SPDX-License-Identifier: Apache-2.0 */
/* The steps inside the workload. The move out drops their work, so few need an undo. */
#include <linux/if.h>

#include "attach/bond_leg.h"
#include "attach/steps.h"
#include "base/log.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/ip_neighbour.h"
#include "kernel/ip/pod_addressing.h"
#include "kernel/ip/pod_routing.h"

static int apply_sysctls(struct lease_op *op, struct error *error)
{
	return pod_sysctls_apply(op->pod, &op->lease->settings, error);
}

const struct step step_sysctls = { .name = "sysctls", .apply = apply_sysctls };

/* The receive modes survive the move out, and go back with the link's attributes. */
static int bring_up(struct lease_op *op, struct error *error)
{
	const struct link_options *options = &op->lease->settings.options;
	const uint32_t modes = (options->promiscuous ? IFF_PROMISC : 0) |
			       (options->all_multicast ? IFF_ALLMULTI : 0);
	const int r = modes ? link_add_flags(op->pod, lease_op_ifindex(op), modes, error) : 0;

	if (r < 0)
		return error_prefix(error, r, "cannot set promiscuous or allMulticast");
	return link_set_up(op->pod, lease_op_ifindex(op), true, error);
}

const struct step step_up = { .name = "up", .apply = bring_up };

static int add_addresses(struct lease_op *op, struct error *error)
{
	return pod_addresses_add(op->pod, lease_op_ifindex(op), &op->lease->assigned, error);
}

/* A bond has them wherever its first leg is. */
static int flush_bond(const struct lease_op *op, struct error *error)
{
	CLEANUP(link_clear) struct link bond = { 0 };
	int r;

	if (!op->pod || bond_stays(op->lease))
		return 0;
	r = link_get(op->pod, lease_op_ifindex(op), &bond, error);
	if (r == 0)
		r = pod_addresses_flush(op->pod, bond.ifindex, error);
	return r == -ENODEV ? 0 : r;
}

/* The link must stop answering for an address before IPAM can hand that out again. */
static int flush_addresses(struct lease_op *op, struct error *error)
{
	if (!op->lease->settings.ipam && !op->lease->settings.address_space[0])
		return 0;
	if (op->lease->settings.bond.leg)
		return flush_bond(op, error);
	return op->at && op->at != op->host ? pod_addresses_flush(op->at, op->link.ifindex, error)
					    : 0;
}

const struct step step_addresses = {
	.name = "addresses",
	.apply = add_addresses,
	.undo = flush_addresses,
};

static struct pod_routing routing_of(const struct lease_op *op)
{
	return (struct pod_routing){
		.netlink = op->pod,
		.ifindex = lease_op_ifindex(op),
		.position = op->lease->position,
		.settings = &op->lease->settings,
		.assigned = &op->lease->assigned,
	};
}

int neighbours_add(struct lease_op *op, struct error *error)
{
	const struct settings *settings = &op->lease->settings;
	const int ifindex = (int)settings->bond.ifindex ?: op->link.ifindex;
	int r = 0;

	for (size_t i = 0; r == 0 && i < settings->options.neighbour_count; i++) {
		const struct neighbour *wanted = &settings->options.neighbours[i];

		if (wanted->mac.length != op->link.mac.length)
			return error_set(
				error, -EINVAL,
				"the mac of the neighbour %s has %u bytes, and the link's has %u",
				ip_text(&wanted->ip).text, wanted->mac.length, op->link.mac.length);
		r = ip_neighbour_add(op->pod, ifindex,
				     &(struct ip_neighbour){ .ip = wanted->ip, .mac = wanted->mac },
				     error);
	}
	return r;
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
	if (r == 0)
		r = neighbours_add(op, error);
	return r < 0 ? r : pod_rules_add(&routing, error);
}

static int remove_rules(struct lease_op *op, struct error *error)
{
	const struct pod_routing routing = routing_of(op);

	return op->pod && !bond_stays(op->lease) ? pod_rules_remove(&routing, error) : 0;
}

const struct step step_routes = { .name = "routes", .apply = add_routes, .undo = remove_rules };

/* The attach does not wait for carrier. Later checks come back to this until there is one. */
static int announce(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	int r = 0;

	if (lease->assigned.address_count > 0)
		r = pod_announce(op->pod, lease_op_ifindex(op), &lease->assigned, error);
	lease->announced = r != -ENOLINK;
	if (r < 0 && lease->announced)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id, "%s",
			  error->message);
	return 0;
}

const struct step step_announce = { .name = "announce", .apply = announce };
