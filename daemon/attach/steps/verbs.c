/* SPDX-License-Identifier: Apache-2.0 */
/* The workload's RDMA port as its programs will find it. */
#include "attach/steps.h"
#include "base/clock.h"
#include "base/text.h"
#include "kernel/rdma/verbs_gid.h"
#include "store/lease_file.h"

/* Two sweeps of an InfiniBand subnet manager, at OpenSM's default interval. */
#define USABLE_USEC (20 * USEC_PER_SEC)

static int probe(struct lease_op *op, struct error *error)
{
	struct lease_rdma *rdma = &op->lease->rdma;
	const int ifindex = lease_has_link(op->lease) ? op->link.ifindex : 0;
	struct verbs_port port = { 0 };
	const int r = verbs_probe(op->netns_fd, &rdma->device, ifindex, &port, error);

	if (r < 0)
		return r;
	verbs_port_clear(&rdma->port);
	rdma->port = port;
	return 0;
}

/* The kernel makes an address's GID a moment after the address. */
static int check_gids(const struct lease *lease, struct error *error)
{
	const struct lease_rdma *rdma = &lease->rdma;

	for (size_t i = 0; rdma->port.roce && i < lease->assigned.address_count; i++) {
		const struct ip *address = &lease->assigned.addresses[i].prefix.ip;
		const struct ip gid = gid_of_address(address);

		if (!strv_contains(&rdma->port.gids, ip_text(&gid).text))
			return error_set(
				error, -EAGAIN,
				"its RDMA device %s has made no GID for %s; the port's GID table may be full",
				rdma->device.name, ip_text(address).text);
	}
	return 0;
}

/* -EAGAIN: not yet. */
static int check_usable(struct lease_op *op, struct error *error)
{
	const struct lease_rdma *rdma = &op->lease->rdma;
	const int r = probe(op, error);

	if (r < 0)
		return r;
	if (text_equal(rdma->port.state, VERBS_ACTIVE))
		return check_gids(op->lease, error);
	if (!rdma->needs_active_port)
		return 0;
	return error_set(
		error, -EAGAIN,
		"port %u of its RDMA device %s is %s, not active; requireCarrier: false on the pool allows that",
		rdma->device.port, rdma->device.name, rdma->port.state);
}

static int wait_until_usable(struct lease_op *op, struct error *error)
{
	const uint64_t limit_usec = clock_now_usec() + USABLE_USEC;
	const uint64_t deadline_usec =
		limit_usec < op->deadline_usec ? limit_usec : op->deadline_usec;
	int r;

	if (!lease_has_rdma(op->lease))
		return 0;
	do
		r = check_usable(op, error);
	while (r == -EAGAIN && !op->cancelled && clock_pause_before(deadline_usec));
	return r == -EAGAIN ? -ENETDOWN : r;
}

const struct step step_verbs = { .name = "verbs", .apply = wait_until_usable };

int rdma_check(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	const uint32_t index = lease->rdma.device.index;
	const int r = rdma_find(op, true, error);

	if (r == 0 && lease->rdma.device.index != index)
		lease_file_save(op->paths->runtime_dir, lease, NULL);
	return r < 0 ? r : probe(op, error);
}
