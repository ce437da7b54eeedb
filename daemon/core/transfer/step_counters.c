/* SPDX-License-Identifier: Apache-2.0 */
#include "base/log.h"
#include "core/transfer/steps.h"

static int start_counting(struct transfer *transfer, struct error *error)
{
	CLEANUP(fd_close) int fd = -1;
	const char *bpf_dir = transfer->paths->bpf_dir;
	struct lease *lease = transfer->lease;
	const char *id = lease->hardware.id;
	const int ifindex = transfer->link.ifindex;
	int r = counters_attach(bpf_dir, id, transfer->netns_fd, ifindex, error);

	if (r == -EOPNOTSUPP)
		r = counters_attach_clsact(bpf_dir, id, transfer->netns_fd, ifindex, error);
	if (r == 0 && !lease->counted) {
		fd = counters_open(bpf_dir, id);
		r = fd < 0 ? fd : counters_read(fd, &lease->counted_from);
		if (r < 0)
			error_errno(error, r, "cannot read the counters");
	}
	/* A workload needs its link more than its metrics. */
	if (r < 0)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, id,
			  "its traffic is not counted: %s", error->message);
	lease->counted = r == 0;
	return 0;
}

/* While the link is still down, so that the count starts from exactly zero. */
const struct step step_counters = { "counters", start_counting, NULL, UNDO_AWAY };
