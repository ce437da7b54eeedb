/* SPDX-License-Identifier: Apache-2.0 */
#include "core/link_check.h"

#include <linux/netlink.h>
#include <net/if.h>

#include "attach/bond_leg.h"
#include "attach/locate.h"
#include "base/array.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/carrier.h"
#include "core/device.h"
#include "core/drift.h"
#include "core/link_changes.h"
#include "kernel/link/link_events.h"
#include "kernel/netlink/netlink.h"

/* However fast events come, they are looked at only this often. */
#define DELAY_USEC (200 * USEC_PER_MSEC)

struct link_check {
	int events_fd;
	struct watch *events_watch; /* NULL: there are no events */
	bool events_lost;
	int ip_events_fd; /* apart, so that a flood of them loses no link's event */
	struct watch *ip_events_watch;
	struct watch *timer;
	bool wanted;
};

struct link_reading {
	char id[DEVICE_ID_SIZE];
	int32_t nsid;
	int ifindex;
	struct marker marker;
	char parent[LINK_PARENT_SIZE];
	struct bond bond;
	bool present;
	struct link link; /* without its altnames */
};

struct check_job {
	struct core *core;
	struct link_reading *items;
	size_t count;
};

bool link_check_covers(const struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;

	return attachment->state == ATTACHMENT_ATTACHED && lease->announced &&
	       !lease_has_rdma(lease) && (!lease_has_link(lease) || attachment->nsid >= 0);
}

static void read_link(struct netlink *host, struct link_reading *reading)
{
	CLEANUP(link_clear) struct link link = { 0 };

	reading->present =
		link_get_peer(host, reading->nsid, reading->ifindex, &link, NULL) == 0 &&
		text_equal(link.parent, reading->parent) &&
		(!reading->marker.text[0] || strv_contains(&link.altnames, reading->marker.text));
	bond_merge_state(host, reading->nsid, &reading->bond, &link);
	reading->link = link;
	reading->link.altnames = (struct strv){ 0 };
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

static bool can_be_read(const struct attachment *attachment)
{
	return attachment && attachment->state == ATTACHMENT_ATTACHED && attachment->nsid >= 0 &&
	       attachment->ifindex;
}

static void take_result(struct core *core, const struct link_reading *reading)
{
	const struct device *device = device_find(core, reading->id);
	struct attachment *attachment = device ? device->attachment : NULL;

	if (!can_be_read(attachment) || attachment->nsid != reading->nsid ||
	    attachment->ifindex != reading->ifindex)
		return;
	if (!reading->present) {
		attachment_recheck(attachment);
		return;
	}
	carrier_note_link(attachment, reading->link.flags);
	link_changes_note(attachment, &reading->link);
	/* A failover takes the bond's static neighbours away. */
	if (reading->link.bond_active && attachment->lease->settings.options.neighbour_count > 0)
		attachment_recheck(attachment);
	/* A reset of the VF or its PF shows on the link. */
	drift_request(attachment);
}

static void done(void *data, int result, struct error *error)
{
	struct check_job *own = data;
	struct link_check *check = own->core->link_check;

	(void)result;
	(void)error;
	for (size_t i = 0; i < own->count; i++)
		take_result(own->core, &own->items[i]);
	if (check->wanted)
		watch_arm_within(check->timer, DELAY_USEC);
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
		struct link_reading *reading;

		if (!can_be_read(attachment) || !attachment->link_check_wanted)
			continue;
		reading = ARRAY_ADD(job.items, job.count);
		if (!reading)
			break;
		attachment->link_check_wanted = false;
		TEXT_COPY(reading->id, attachment->device->id);
		TEXT_COPY(reading->parent, attachment->lease->baseline->parent);
		reading->bond = attachment->lease->settings.bond;
		reading->nsid = attachment->nsid;
		reading->ifindex = attachment->ifindex;
		reading->marker = marker_of(attachment->lease);
	}
	if (job.count > 0)
		job_start(core->jobs, &check_job, NULL, &job);
}

void link_check_request(struct attachment *attachment)
{
	struct link_check *check = attachment->core->link_check;

	attachment->link_check_wanted = true;
	if (!check->wanted)
		watch_arm_within(check->timer, DELAY_USEC);
	check->wanted = true;
}

void link_check_tick(struct core *core, bool all)
{
	if (!all && !core->link_check->events_lost)
		return;
	core->link_check->events_lost = false;
	drift_tick(core, true);
	for (size_t i = 0; i < core->device_count; i++)
		if (can_be_read(core->devices[i]->attachment))
			link_check_request(core->devices[i]->attachment);
}

static void match_events(struct attachment *attachment, int ifindex,
			 const struct link_events *events)
{
	struct link_event event = { attachment->nsid, ifindex, IFF_UP };
	const bool was_down = link_events_contain(events, event);

	/* It may be up again before it is read, and then needs its routes and time for carrier. */
	if (was_down)
		carrier_note_link(attachment, 0);
	event.cleared = 0;
	if (was_down || link_events_contain(events, event))
		attachment->link_check_wanted = attachment->core->link_check->wanted = true;
}

/* The kernel tells of a PF whenever one of its VFs' settings is written. */
static void match_pf_events(struct attachment *attachment, const struct link_events *events)
{
	const struct link_event event = { -1, attachment->device->info.pf_ifindex, 0 };

	if (event.ifindex && link_events_contain(events, event))
		drift_request(attachment);
}

static void take_events(struct core *core)
{
	CLEANUP(link_events_clear) struct link_events events = { 0 };
	CLEANUP(link_events_clear) struct link_events ip_events = { 0 };
	struct link_check *check = core->link_check;

	link_events_read(check->events_fd, &events);
	watch_set_events(check->events_watch, EPOLLIN);
	check->events_lost |= events.incomplete;
	link_events_read(check->ip_events_fd, &ip_events);
	watch_set_events(check->ip_events_watch, EPOLLIN);
	for (size_t i = 0; events.count + ip_events.count > 0 && i < core->device_count; i++) {
		struct attachment *attachment = core->devices[i]->attachment;

		if (attachment)
			match_pf_events(attachment, &events);
		if (!can_be_read(attachment))
			continue;
		match_events(attachment, attachment->ifindex, &events);
		if (attachment->lease->settings.bond.leg == BOND_FIRST_LEG)
			match_events(attachment, (int)attachment->lease->settings.bond.ifindex,
				     &events);
		if (link_events_contain(&ip_events, (struct link_event){ attachment->nsid, 0, 0 }))
			link_changes_request(attachment);
	}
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
	const struct link_check *check = userdata;

	if (events & EPOLLIN) {
		watch_set_events(check->events_watch, EPOLLET);
		watch_set_events(check->ip_events_watch, EPOLLET);
	}
	watch_arm_within(check->timer, DELAY_USEC);
}

int link_check_open(struct core *core)
{
	struct link_check *check = malloc(sizeof(*check));
	struct error error;
	int r;

	if (!check)
		return -ENOMEM;
	*check = (struct link_check){ .events_fd = -1, .ip_events_fd = -1 };
	core->link_check = check;
	r = watch_new_timer(core->loop, on_timer, core, &check->timer);
	if (r < 0)
		return r;
	r = link_events_open(&check->events_fd);
	if (r == 0)
		r = link_events_open_ip(&check->ip_events_fd);
	if (r == 0) {
		r = watch_new_fd(core->loop, check->ip_events_fd, EPOLLIN, on_event, check,
				 &check->ip_events_watch);
		return r < 0 ? r
			     : watch_new_fd(core->loop, check->events_fd, EPOLLIN, on_event, check,
					    &check->events_watch);
	}
	error_errno(&error, r,
		    "cannot listen to the workloads' links, which takes CAP_NET_BROADCAST");
	log_warning("%s; a change of carrier can take 30 s to show", error.message);
	return 0;
}

void link_check_close(struct core *core)
{
	struct link_check *check = TAKE_PTR(core->link_check);

	if (!check)
		return;
	watch_free(&check->timer);
	watch_free(&check->events_watch);
	fd_close(&check->events_fd);
	watch_free(&check->ip_events_watch);
	fd_close(&check->ip_events_fd);
	free(check);
}
