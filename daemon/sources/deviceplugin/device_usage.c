/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "core/availability.h"
#include "core/device.h"
#include "core/workload.h"
#include "sources/deviceplugin/slots_state.h"
#include "sources/deviceplugin/usage.h"
#include "core/attachment.h"

/* The core's devices as the rows of a balance. */

static const struct holder *find_holder(const struct slots *slots, const struct owner *owner)
{
	return owner->is_pod ? books_find(&slots->books, owner_title(owner).text) : NULL;
}

const struct holder *slots_live_holder(const struct slots *slots, const struct owner *owner)
{
	const struct holder *holder = find_holder(slots, owner);

	return holder && !holder->gone_usec ? holder : NULL;
}

/* The kubelet lists pods by name, and a name comes back before the old sandbox has stopped. */
static const struct workload *successor_of(const struct core *core, const struct workload *workload)
{
	for (size_t i = core->workload_count; i-- > 0 && core->workloads[i] != workload;) {
		const struct owner *owner = &core->workloads[i]->owner;

		if (owner->is_pod && !workload_is_ending(core->workloads[i]) &&
		    text_equal(owner->name, workload->owner.name) &&
		    text_equal(owner->namespace, workload->owner.namespace))
			return core->workloads[i];
	}
	return NULL;
}

static void describe_held(const struct slots *slots, const struct device *device, bool foresee,
			  struct row *row)
{
	const struct attachment *attachment = device->next ? device->next : device->attachment;
	const struct holder *holder =
		attachment->workload ? find_holder(slots, &attachment->workload->owner) : NULL;
	const struct core *core = slots->core;
	const struct workload *successor;

	row->state = ROW_HELD;
	row->doomed = attachment->problem || device->pool != row->pool ||
		      device_closed_reason(core, device);
	if (!holder)
		return;
	successor = successor_of(core, attachment->workload);
	if (!holder->gone_usec && !successor) {
		row->holder = holder;
	} else if (foresee && (holder->gone_usec ||
			       clock_now_usec() - successor->begun_usec < KEEP_GONE_USEC)) {
		/* The kubelet has freed its slots, and would reject the pod that is to follow if
		 * they turned unhealthy. */
		row->state = row->doomed ? ROW_CLOSED : ROW_SOON;
		row->booked_mbps = 0;
	}
}

static const char *port_id(const struct candidate *candidate)
{
	if (candidate->share_of)
		return candidate->share_of;
	return candidate->hardware->is_vf ? candidate->hardware->pf_pci : candidate->hardware->id;
}

int slots_take_stock(const struct slots *slots, const struct candidates *candidates, bool foresee,
		     struct balance *balance)
{
	const struct core *core = slots->core;
	int r = 0;

	balance->config = core->config;
	balance->books = &slots->books;
	for (size_t i = 0; r == 0 && i < candidates->count; i++) {
		const struct candidate *candidate = &candidates->items[i];
		const int32_t node = candidate->hardware->numa_node;
		struct row row = {
			.pool = candidate->pool ? config_pool(core->config, candidate->pool) : NULL,
			.zone = node >= 0 && node < NUMA_NODES_MAX ? (uint32_t)node : ZONE_ANY,
			.booked_mbps = candidate->booked_mbps,
		};

		switch (candidate->availability) {
		case CANDIDATE_FREE:
			row.state = ROW_FREE;
			break;
		case CANDIDATE_SOON:
			row.state = ROW_SOON;
			row.booked_mbps = 0;
			break;
		case CANDIDATE_TAKEN:
			describe_held(slots, candidates->devices[i], foresee, &row);
			break;
		case CANDIDATE_UNAVAILABLE:
			row.state = ROW_CLOSED;
			break;
		}
		r = balance_add(balance, &row, port_id(candidate), candidate->pf_speed_mbps);
	}
	return r;
}
