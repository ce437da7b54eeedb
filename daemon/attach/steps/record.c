/* SPDX-License-Identifier: Apache-2.0 */
/* The steps that write the lease. */
#include "attach/kind_ops.h"
#include "attach/locate.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/lease_file.h"

/* The scan that the plan used may be seconds old. */
static int find_fit_device(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r = kind_ops[lease->kind]->find(op, error);

	if (r == 0 && lease_has_rdma(lease))
		r = rdma_record(op, error);
	op->try_another = r == -ENODEV || r == -EBUSY;
	op->at = r == 0 && !lease_is_share(lease) ? op->host : NULL;
	return r;
}

static int read_baseline(const struct lease_op *op, struct baseline **ret, struct error *error)
{
	CLEANUP(baseline_free) struct baseline *baseline = calloc(1, sizeof(*baseline));
	const struct lease *lease = op->lease;
	int r = 0;

	if (!baseline)
		return error_no_memory(error);
	TEXT_COPY(baseline->rdma_name, lease->rdma.device.name);
	for (const struct listed_step *listed = steps; r == 0 && listed->step; listed++)
		if (listed->step->save && lease_has_step(lease, listed))
			r = listed->step->save(op, baseline, error);
	if (r == 0)
		*ret = TAKE_PTR(baseline);
	return r;
}

static int record(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	struct baseline *previous = lease->baseline;
	int r = 0;

	/* A lease that is being reattached keeps its baseline, unless the link is a new one that
	 * only has the name of the old. */
	if (!op->at) {
		r = find_fit_device(op, error);
		if (r == 0)
			r = read_baseline(op, &lease->baseline, error);
		if (r < 0)
			return r;
		if (!lease_is_share(lease))
			lease->hardware = op->info.hardware;
	}
	lease->phase = LEASE_ATTACHING;
	r = lease_file_save(op->paths->runtime_dir, lease, error);
	if (lease->baseline == previous)
		return r;
	if (r == 0) {
		baseline_free(&previous);
		return 0;
	}
	baseline_free(&lease->baseline);
	lease->baseline = previous;
	return r;
}

/* Reading the device back decides whether it is free. */
static int verify_baseline(struct lease_op *op, struct error *error)
{
	int r = 0;

	for (size_t i = step_count; r == 0 && !op->gone && i-- > 0;)
		if (steps[i].step->verify && lease_has_step(op->lease, &steps[i]))
			r = steps[i].step->verify(op, error);
	return r;
}

const struct step step_record = { .name = "record", .apply = record, .undo = verify_baseline };

static int mark(struct lease_op *op, struct error *error)
{
	const struct marker marker = marker_of(op->lease);

	if (!marker.text[0] || strv_contains(&op->link.altnames, marker.text))
		return 0;
	return link_add_altname(op->at, op->link.ifindex, marker.text, error);
}

/* The marker stays until record_close(): without it a failed release could not be tried again. */
const struct step step_mark = { .name = "mark", .apply = mark };

int record_close(struct lease_op *op, struct error *error)
{
	const struct marker marker = marker_of(op->lease);

	if (op->at && strv_contains(&op->link.altnames, marker.text)) {
		const int r = link_remove_altname(op->at, op->link.ifindex, marker.text, error);

		if (r < 0)
			return r;
	}
	return lease_file_remove(op->paths->runtime_dir, op->lease, error);
}

static int commit(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	const bool was_attached = lease->was_attached;
	int r = lease_has_link(lease) ? locate_refresh(op, error) : 0;

	if (r < 0)
		return r;
	lease->pod_mac = lease_has_link(lease) ? op->link.mac : lease->settings.mac;
	lease->pod_mtu = op->link.mtu;
	if (!was_attached)
		lease->attached_usec = clock_now_usec();
	lease->announced = lease->announced || !lease_has_link(lease);
	lease->phase = LEASE_ATTACHED;
	lease->was_attached = true;
	r = lease_file_save(op->paths->runtime_dir, lease, error);
	if (r < 0) {
		lease->phase = LEASE_ATTACHING;
		lease->was_attached = was_attached;
	}
	return r;
}

const struct step step_commit = { .name = "commit", .apply = commit };
