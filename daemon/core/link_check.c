/* SPDX-License-Identifier: Apache-2.0 */
#include "core/link_check.h"

#include <linux/netlink.h>
#include <net/if.h>

#include "attach/locate.h"
#include "base/array.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "base/jobs.h"
#include "core/carrier.h"
#include "core/device.h"
#include "kernel/link/link_events.h"
#include "kernel/netlink/netlink.h"

/* However fast events come, they are looked at only this often. */
#define DELAY_USEC (200 * USEC_PER_MSEC)

struct link_check {
	int events_fd;
	struct watch *events_watch; /* NULL: there are no events */
	bool events_lost;
	struct watch *timer;
	bool wanted;
};

struct check_job {
	struct core *core;
	size_t count;
	struct called {
		char id[DEVICE_ID_SIZE];
		int32_t nsid;
		int ifindex;
		struct marker marker;
		char parent[LINK_PARENT_SIZE];
		bool present;
		uint32_t flags;
	} * items;
};

bool link_check_covers(const struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;

	return attachment->state == ATTACHMENT_ATTACHED && lease->announced &&
	       !lease_has_rdma(lease) && (!lease_has_link(lease) || attachment->nsid >= 0);
}

static void read_link(struct netlink *host, struct called *called)
{
	CLEANUP(link_clear) struct link link = { 0 };

	called->present =
		link_get_peer(host, called->nsid, called->ifindex, &link, NULL) == 0 &&
		text_equal(link.parent, called->parent) &&
		(!called->marker.text[0] || strv_contains(&link.altnames, called->marker.text));
	called->flags = link.flags;
}

static int run(void *data, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *host = NULL;
	struct check_job *own = data;
	const int r = netlink_open(-1, NETLINK_ROUTE, &host);

	(void)error;
	for (size_t i = 0; r == 0 && i < own->count; i++)
		read_link(host, &own->items[i]);
	return r;
}

static bool can_be_called(const struct attachment *attachment)
{
	return attachment && attachment->state == ATTACHMENT_ATTACHED && attachment->nsid >= 0 &&
	       attachment->ifindex;
}

static void take_result(struct core *core, const struct called *called)
{
	const struct device *device = device_find(core, called->id);
	struct attachment *attachment = device ? device->attachment : NULL;

	if (!can_be_called(attachment) || attachment->nsid != called->nsid ||
	    attachment->ifindex != called->ifindex)
		return;
	if (called->present)
		carrier_note_link(attachment, called->flags);
	else
		attachment_recheck(attachment);
}

static void done(void *data, int result, struct error *error)
{
	struct check_job *own = data;
	struct link_check *roll = own->core->link_check;

	(void)result;
	(void)error;
	for (size_t i = 0; i < own->count; i++)
		take_result(own->core, &own->items[i]);
	if (roll->wanted)
		watch_arm_within(roll->timer, DELAY_USEC);
}

static void clear(void *data)
{
	free(((struct check_job *)data)->items);
}

static const struct job_type check_job = {
	.size = sizeof(struct check_job),
	.run = run,
	.done = done,
	.clear = clear,
};

static void start(struct core *core)
{
	struct check_job job = { .core = core };

	core->link_check->wanted = false;
	for (size_t i = 0; i < core->device_count; i++) {
		struct attachment *attachment = core->devices[i]->attachment;
		struct called *called;

		if (!can_be_called(attachment) || !attachment->link_check_wanted)
			continue;
		called = ARRAY_ADD(job.items, job.count);
		if (!called)
			break;
		attachment->link_check_wanted = false;
		TEXT_COPY(called->id, attachment->device->id);
		TEXT_COPY(called->parent, attachment->lease->baseline->parent);
		called->nsid = attachment->nsid;
		called->ifindex = attachment->ifindex;
		called->marker = marker_of(attachment->lease);
	}
	if (job.count > 0)
		job_start(core->jobs, &check_job, NULL, &job);
}

void link_check_request(struct attachment *attachment)
{
	struct link_check *roll = attachment->core->link_check;

	attachment->link_check_wanted = true;
	if (!roll->wanted)
		watch_arm_within(roll->timer, DELAY_USEC);
	roll->wanted = true;
}

void link_check_tick(struct core *core, bool all)
{
	if (!all && !core->link_check->events_lost)
		return;
	core->link_check->events_lost = false;
	for (size_t i = 0; i < core->device_count; i++)
		if (can_be_called(core->devices[i]->attachment))
			link_check_request(core->devices[i]->attachment);
}

static void match_events(struct attachment *attachment, const struct link_events *events)
{
	struct link_event event = { attachment->nsid, attachment->ifindex, IFF_UP };
	const bool was_down = link_events_contain(events, event);

	/* It may be up again before it is read, and then needs time to get its carrier. The events
	 * of its attach come while a call is wanted already. */
	if (was_down && !attachment->link_check_wanted)
		carrier_note_link(attachment, 0);
	event.change = 0;
	if (was_down || link_events_contain(events, event))
		attachment->link_check_wanted = attachment->core->link_check->wanted = true;
}

static void take_events(struct core *core)
{
	CLEANUP(link_events_clear) struct link_events events = { 0 };
	struct link_check *roll = core->link_check;

	link_events_read(roll->events_fd, &events);
	watch_set_events(roll->events_watch, EPOLLIN);
	roll->events_lost |= events.incomplete;
	for (size_t i = 0; events.count > 0 && i < core->device_count; i++)
		if (can_be_called(core->devices[i]->attachment))
			match_events(core->devices[i]->attachment, &events);
}

static void on_timer(void *userdata)
{
	struct core *core = userdata;

	if (core->link_check->events_watch)
		take_events(core);
	if (core->link_check->wanted && !jobs_count(core->jobs, &check_job))
		start(core);
}

/* The rest of the burst wakes nobody. An overflow cannot be masked, hence the edge trigger. */
static void on_event(void *userdata, uint32_t events)
{
	const struct link_check *roll = userdata;

	if (events & EPOLLIN)
		watch_set_events(roll->events_watch, EPOLLET);
	watch_arm_within(roll->timer, DELAY_USEC);
}

int link_check_open(struct core *core)
{
	struct link_check *roll = malloc(sizeof(*roll));
	struct error error;
	int r;

	if (!roll)
		return -ENOMEM;
	*roll = (struct link_check){ .events_fd = -1 };
	core->link_check = roll;
	r = watch_new_timer(core->loop, on_timer, core, &roll->timer);
	if (r < 0)
		return r;
	r = link_events_open(&roll->events_fd);
	if (r == 0)
		return watch_new_fd(core->loop, roll->events_fd, EPOLLIN, on_event, roll,
				    &roll->events_watch);
	error_errno(&error, r,
		    "cannot listen to the workloads' links, which takes CAP_NET_BROADCAST");
	log_warning("%s; a change of carrier can take 30 s to show", error.message);
	return 0;
}

void link_check_close(struct core *core)
{
	struct link_check *roll = TAKE_PTR(core->link_check);

	if (!roll)
		return;
	watch_free(&roll->timer);
	watch_free(&roll->events_watch);
	fd_close(&roll->events_fd);
	free(roll);
}
