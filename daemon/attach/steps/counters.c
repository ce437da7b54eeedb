/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/steps.h"
#include "base/log.h"

static int start_from_zero(const char *bpf_dir, struct lease *lease, struct error *error)
{
	CLEANUP(counters_close) struct counters counters = COUNTERS_NONE;
	int r = counters_open(bpf_dir, lease->hardware.id, &counters);

	if (r == 0)
		r = counters_clear_details(&counters);
	if (r == 0)
		r = counters_read(&counters, &lease->counted_from);
	return r < 0 ? error_errno(error, r, "cannot read the counters") : 0;
}

static int start_counting(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	const struct counters_request request = {
		.bpf_dir = op->paths->bpf_dir,
		.id = lease->hardware.id,
		.netns_fd = op->netns_fd,
		.ifindex = op->link.ifindex,
		.packet_sizes = op->packet_sizes,
	};
	int r;

	r = counters_attach(&request, error);
	if (r == -EOPNOTSUPP)
		r = counters_attach_clsact(&request, error);
	if (r == 0 && !lease->counted)
		r = start_from_zero(request.bpf_dir, lease, error);
	/* A workload needs its link more than its metrics. */
	if (r < 0)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, request.id,
			  "its traffic is not counted: %s", error->message);
	lease->counted = r == 0;
	return 0;
}

/* A device keeps its counters for the next workload, but a share's go with its macvlan, unless that
 * is being made again for the same lease. */
static int stop_counting(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r;

	if (!lease_is_share(lease) || lease->phase == LEASE_ATTACHING)
		return 0;
	r = counters_remove(op->paths->bpf_dir, lease->hardware.id);
	return r < 0 ? error_errno(error, r, "cannot remove the counters") : 0;
}

/* While the link is still down, so that the count starts from exactly zero. */
const struct step step_counters = {
	.name = "counters",
	.apply = start_counting,
	.undo = stop_counting,
};
