/* SPDX-License-Identifier: Apache-2.0 */
#include "core/container_edits.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "core/limits.h"
#include "core/request.h"
#include "store/lease_nodes.h"
#include "core/attachment.h"
#include "core/health.h"

#define RESERVATION_DIGITS 16

struct receipt {
	char text[RECEIPT_SIZE];
};

/* The reservation, and a hash of all that names or opens its first devices. */
static struct receipt receipt_of(const struct workload *workload, size_t count)
{
	uint32_t hash = TEXT_HASH_START;
	struct receipt receipt;

	for (size_t i = 0; i < count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		const struct lease_nodes nodes = lease_nodes(lease);

		if (!request_covers(&workload->request, lease))
			continue;
		hash = text_hash(text_hash(hash, lease->hardware.id), lease->rdma.device.name);
		/* A VFIO group that is bound again keeps its path, and may get another minor. */
		for (size_t j = 0; j < nodes.count; j++) {
			const struct device_node *node = &nodes.items[j];
			char text[sizeof(node->path) + sizeof(" 4294967295:4294967295")];

			TEXT_FORMAT(text, "%s %u:%u", node->path, node->major, node->minor);
			hash = text_hash(hash, text);
		}
	}
	TEXT_FORMAT(receipt.text, "%0*" PRIx64 "-%08" PRIx32, RESERVATION_DIGITS,
		    workload->owner.reservation, hash);
	return receipt;
}

uint64_t receipt_reservation(const char *receipt)
{
	char digits[RESERVATION_DIGITS + 1];
	uint64_t reservation;

	TEXT_COPY(digits, receipt ? receipt : "");
	return text_to_u64(digits, 16, UINT64_MAX, &reservation) == 0 ? reservation : 0;
}

int receipt_check(const struct workload *workload, const char *receipt, struct error *error)
{
	/* What a live policy has added since takes nothing from the container. */
	if (workload && (workload_is_running(workload) ||
			 (workload_is_idle(workload) && workload->request.bare)))
		for (size_t count = workload->request.relabelled ? 0 : workload->attachment_count;
		     count <= workload->attachment_count; count++)
			if (text_equal(receipt_of(workload, count).text, receipt))
				return 0;
	return error_set(
		error, -ESTALE,
		"the devices that this container was made for have changed since; start it again");
}

static int add_node(struct container_edits *edits, const struct device_node *node)
{
	struct device_node *added;

	for (size_t i = 0; i < edits->node_count; i++)
		if (text_equal(edits->nodes[i].path, node->path))
			return 0;
	added = ARRAY_ADD(edits->nodes, edits->node_count);
	if (!added)
		return -ENOMEM;
	*added = *node;
	return 0;
}

static int fill(const struct workload *workload, struct container_edits *edits)
{
	edits->pending = !workload_is_running(workload) || limits_are_wanted(workload);
	edits->timeout_usec = workload->core->config->attach_timeout_usec;
	edits->memlock_bytes = limits_memlock(workload);
	TEXT_COPY(edits->receipt, receipt_of(workload, workload->attachment_count).text);
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		const struct lease_nodes nodes = lease_nodes(lease);

		for (size_t j = 0; j < nodes.count; j++)
			if (add_node(edits, &nodes.items[j]) < 0)
				return -ENOMEM;
	}
	return container_variables(workload, &edits->environment);
}

int container_edits_make(struct workload *workload, const char *container,
			 struct container_edits *ret, struct error *error)
{
	struct container_edits edits = { 0 };
	int r;

	if (workload && workload_is_idle(workload)) {
		*ret = edits;
		return 0;
	}
	if (!workload || workload_is_releasing(workload))
		return error_set(error, -ECANCELED, "the pod's devices are being released");
	if (workload->phase == WORKLOAD_FAILED) {
		workload->retry_wanted = true;
		core_schedule(workload->core);
	}
	/* It runs without devices already, and may well be no policy's. */
	if (workload->undecided && workload->owner.late) {
		*ret = edits;
		return 0;
	}
	/* The kubelet tries a refused container again, where a failed hook can be final. */
	if (workload->reason)
		return error_set(error, workload->failure, "%s", workload->reason);
	if (!workload_holds_devices(workload))
		return error_set(error, -EAGAIN,
				 "the pod's devices are not ready to be chosen yet");

	r = network_status_directory(workload, &edits.directory, error);
	if (r < 0)
		return r;
	if (fill(workload, &edits) < 0) {
		container_edits_clear(&edits);
		return error_no_memory(error);
	}
	workload->edits_sent = true;
	/* Under the hook this one joins others, which keep their nodes. */
	if (workload->health.nodes_changed && !(workload->source->flags & SOURCE_BY_PROCESS)) {
		workload->health.nodes_changed = false;
		workload_store(workload);
	}
	if (container)
		health_remove_unedited(workload, container);
	*ret = edits;
	return 0;
}
