/* SPDX-License-Identifier: Apache-2.0 */
#include "core/address_grant.h"

#include <sys/param.h>

#include "attach/lease_op_state.h"
#include "base/log.h"
#include "base/text.h"
#include "core/address_spaces.h"
#include "core/attachment.h"
#include "kernel/ip/pod_routing.h"
#include "model/route.h"
#include "store/address_record.h"

#define ANSWERS_MAX 3U
/* A pod that has just ended on another node may have had the address. */
#define PATIENCE_USEC (2 * USEC_PER_SEC)
#define HELD_NEARBY_USEC (5 * USEC_PER_SEC)

static int begin_wait(struct attachment *attachment, struct error *error)
{
	struct address_spaces *spaces = attachment->core->address_spaces;
	const struct lease *lease = attachment->op->lease;
	struct address_wait *wait;

	if (!spaces)
		return error_set(error, -ENOTSUP, "the built-in IPAM is not running");
	wait = calloc(1, sizeof(*wait));
	if (!wait)
		return error_no_memory(error);
	wait->lease = lease;
	LIST_INSERT_HEAD(&spaces->waits, wait, link);
	attachment->address_wait = wait;
	spaces->due_usec = 0;
	if (!address_space_ensure(attachment->core, lease->settings.address_space))
		return error_no_memory(error);
	return lease->settings.ipam ? builtin_parse(lease->settings.ipam, &wait->builtin, error)
				    : 0;
}

static int take_answer(struct attachment *attachment, struct error *error)
{
	struct lease_op *op = attachment->op;
	const struct probe_answer answer = TAKE_STRUCT(op->grant.answer);
	const struct builtin *builtin = &attachment->address_wait->builtin;
	struct core *core = attachment->core;
	struct space *space = address_space_find(core, op->lease->settings.address_space);

	address_table_remove(&core->addresses, op->lease);
	addressing_clear(&op->lease->assigned);
	core->address_spaces->probe_answers++;
	error_set(error, 0, "another host%s%s answers for the address %s",
		  answer.mac.length ? " with the MAC " : "", hwaddr_text(&answer.mac).text,
		  ip_text(&answer.ip).text);
	if (!op->lease->settings.ipam)
		return -EADDRINUSE;
	log_about(LOG_WARNING, attachment->title, op->lease->hardware.id, "%s; passing over it",
		  error->message);
	if (space_avoid(space, &answer.ip, builtin->reclaim_usec) < 0)
		return error_no_memory(error);
	if (++op->grant.answers <= ANSWERS_MAX)
		return 0;
	return error_set(error, -EADDRINUSE, "%s, and for the %u before it; add them to exclude",
			 error->message, ANSWERS_MAX);
}

static int permit_requested(const struct core *core, struct space *space, struct lease_op *op,
			    struct error *error)
{
	const struct addressing *wanted = &op->lease->settings.addressing;
	const struct address_spaces *spaces = core->address_spaces;

	for (size_t i = 0; i < spaces->stray_count; i++) {
		const struct ip *ip = addressing_shared(wanted, &spaces->strays[i].assigned);

		if (ip && text_equal(spaces->strays[i].space, space_name(space)))
			return error_set(error, -EADDRINUSE,
					 "the address %s may be in use on %s, whose lease is lost",
					 ip_text(ip).text, spaces->strays[i].device);
	}
	for (size_t i = 0; i < wanted->address_count; i++) {
		const struct ip *ip = &wanted->addresses[i].prefix.ip;
		bool in_doubt = false;
		const int r = ip_is_link_local(ip) ? 0 : space_permit(space, ip, &in_doubt, error);

		if (r < 0)
			return r;
		op->grant.probe_wanted |= in_doubt;
	}
	return 0;
}

/* Returns 1 if a lease from outside the space has the address, on the same pool or network. */
static int choose_one(struct core *core, struct space *space, const struct builtin *builtin,
		      const struct range *range, struct lease_op *op, struct error *error)
{
	struct addressing *assigned = &op->lease->assigned;
	bool in_doubt;
	struct ip ip;
	const int r = space_choose(space, range, &ip, &in_doubt, error);

	if (r < 0)
		return r;
	if (address_table_has(&core->addresses, op->lease, &ip))
		return space_avoid(space, &ip, HELD_NEARBY_USEC) < 0 ? error_no_memory(error) : 1;
	op->grant.probe_wanted |= in_doubt;
	if (ARRAY_APPEND(assigned->addresses, assigned->address_count,
			 builtin_address(builtin, &ip)) < 0)
		return error_no_memory(error);
	return 0;
}

static int assign(const struct attachment *attachment, struct error *error)
{
	const struct builtin *builtin = &attachment->address_wait->builtin;
	struct lease_op *op = attachment->op;
	struct lease *lease = op->lease;
	struct core *core = attachment->core;
	struct space *space = address_space_find(core, lease->settings.address_space);
	int r;

	if (!space || core->address_spaces->due_usec == 0)
		return error_set(error, -EAGAIN, "the addresses in use are not known");
	op->grant.probe_wanted = false;
	r = permit_requested(core, space, op, error);
	for (size_t i = 0; r >= 0 && i < builtin->range_count; i += r == 0)
		r = choose_one(core, space, builtin, &builtin->ranges[i], op, error);
	if (r < 0)
		return r;
	if (lease->settings.address_probe != PROBE_WHEN_IN_DOUBT)
		op->grant.probe_wanted = lease->settings.address_probe == PROBE_ALWAYS;
	if (addressing_add_all(&lease->assigned, &builtin->routes) < 0)
		return error_no_memory(error);
	addressing_drop_replaced(&lease->assigned, &lease->settings.addressing);
	if (addressing_add_all(&lease->assigned, &lease->settings.addressing) < 0)
		return error_no_memory(error);
	pod_routes_prune(&lease->assigned);
	return address_table_add(&core->addresses, lease, ADDRESS_IN_NETWORK, error);
}

static int try_grant(struct attachment *attachment, struct error *error)
{
	struct lease_op *op = attachment->op;
	struct address_wait *wait;
	int r = attachment->address_wait ? 0 : begin_wait(attachment, error);

	if (r == 0 && op->grant.answer.ip.family)
		r = take_answer(attachment, error);
	if (r < 0)
		return r;
	address_spaces_advance(attachment->core);
	r = assign(attachment, error);
	if (r < 0)
		addressing_clear(&op->lease->assigned);
	wait = attachment->address_wait;
	if (r == -ENOSPC && !wait->patience_usec)
		wait->patience_usec = MIN(op->deadline_usec, clock_now_usec() + PATIENCE_USEC);
	if (r != -ENOSPC && r != -EAGAIN)
		return r;
	if (!core_is_due(attachment->core, r == -ENOSPC ? wait->patience_usec : op->deadline_usec))
		return -EAGAIN;
	return -EADDRNOTAVAIL;
}

int address_grant(struct attachment *attachment, struct error *error)
{
	const int r = attachment->op->cancelled ? error_set(error, -ECANCELED, "cancelled")
						: try_grant(attachment, error);

	if (r == -EAGAIN)
		return r;
	attachment->op->grant.state = r == 0 ? GRANT_GIVEN : GRANT_NONE;
	if (attachment->address_wait)
		attachment->core->address_spaces->due_usec = 0;
	address_wait_free(&attachment->address_wait);
	core_schedule(attachment->core);
	return r;
}

void address_grant_finish(struct attachment *attachment, const struct lease_op *op)
{
	const struct lease *lease = attachment->lease;
	struct space *space = address_space_find(attachment->core, lease->settings.address_space);

	for (size_t i = 0; space && op->grant.probed && i < lease->assigned.address_count; i++)
		space_note_probed(space, &lease->assigned.addresses[i].prefix.ip);
}
