/* SPDX-License-Identifier: Apache-2.0 */
#include "core/roll_call.h"

#include <linux/netlink.h>

#include "base/text.h"
#include "core/attachment.h"
#include "core/inventory.h"
#include "core/transfer/locate.h"
#include "core/workers.h"
#include "kernel/netlink.h"

struct roll_job {
	struct job job;
	struct core *core;
	size_t count;
	struct called {
		char id[DEVICE_ID_SIZE];
		int32_t nsid;
		int ifindex;
		struct marker marker;
		char parent[LINK_PARENT_SIZE];
		bool present;
	} items[];
};

bool roll_call_covers(const struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;

	return attachment->state == ATTACHMENT_ATTACHED && !attachment->trouble &&
	       lease->announced && !lease_has_rdma(lease) &&
	       (!lease_has_link(lease) || attachment->nsid >= 0);
}

static bool is_present(struct netlink *host, const struct called *called)
{
	CLEANUP(link_clear) struct link link = { 0 };

	return link_get_peer(host, called->nsid, called->ifindex, &link, NULL) == 0 &&
	       text_equal(link.parent, called->parent) &&
	       (!called->marker.text[0] || strv_contains(&link.altnames, called->marker.text));
}

static void run(struct job *job)
{
	CLEANUP(netlink_free) struct netlink *host = NULL;
	struct roll_job *own = (struct roll_job *)job;

	if (netlink_open(-1, NETLINK_ROUTE, &host) < 0)
		return;
	for (size_t i = 0; i < own->count; i++)
		own->items[i].present = is_present(host, &own->items[i]);
}

static void done(struct job *job)
{
	CLEANUP(pointer_free) struct roll_job *own = (struct roll_job *)job;

	own->core->calling_roll = false;
	for (size_t i = 0; i < own->count; i++) {
		const struct device *device =
			own->items[i].present ? NULL : inventory_find(own->core, own->items[i].id);

		if (device && device->attachment && roll_call_covers(device->attachment)) {
			attachment_hint(device->attachment);
			core_poke(own->core);
		}
	}
}

static bool is_called(const struct attachment *attachment)
{
	return attachment && roll_call_covers(attachment) && lease_has_link(attachment->lease);
}

void roll_call_start(struct core *core)
{
	struct roll_job *own = NULL;
	size_t count = 0;

	for (size_t i = 0; i < core->device_count; i++)
		count += is_called(core->devices[i]->attachment);
	if (count > 0 && !core->calling_roll)
		own = calloc(1, sizeof(*own) + count * sizeof(*own->items));
	if (!own)
		return;
	own->job = (struct job){ .run = run, .done = done };
	own->core = core;
	for (size_t i = 0; i < core->device_count; i++) {
		const struct attachment *attachment = core->devices[i]->attachment;
		struct called *called = &own->items[own->count];

		if (!is_called(attachment))
			continue;
		TEXT_COPY(called->id, attachment->device->id);
		TEXT_COPY(called->parent, attachment->lease->baseline->parent);
		called->nsid = attachment->nsid;
		called->ifindex = (int)attachment->lease->pod_ifindex;
		called->marker = marker_of(attachment->lease);
		own->count++;
	}
	core->calling_roll = true;
	workers_submit(core->workers, &own->job);
}
