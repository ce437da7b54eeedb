/* SPDX-License-Identifier: Apache-2.0 */
#include "core/link_changes.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <net/if.h>

#include "base/array.h"
#include "base/jobs.h"
#include "base/json.h"
#include "base/text.h"
#include "core/bonds.h"
#include "core/device.h"
#include "core/workload.h"
#include "kernel/ip/pod_compare.h"
#include "kernel/ip/pod_routing.h"
#include "kernel/link/ipoib.h"
#include "kernel/netlink/netlink.h"

/* In one job, and in one turn of the slow timer. */
#define LINKS_AT_ONCE 32
/* A workload that changes routes without end, or has very many, is read that much less often. */
#define PAUSE_MIN_USEC USEC_PER_SEC
#define PAUSE_PER_COST 100

#define IP_CHANGES (LINK_CHANGE_ADDRESSES | LINK_CHANGE_ROUTES)

struct ip_reading {
	char id[DEVICE_ID_SIZE];
	char token[LEASE_TOKEN_SIZE];
	int netns_fd;
	int ifindex;
	int addressed_ifindex; /* its own, or its bond's */
	struct addressing given;
	struct pod_comparison comparison;
	int result;
	uint64_t cost_usec;
};

struct read_job {
	struct core *core;
	struct ip_reading *items;
	size_t count;
};

static unsigned ip_changes(const struct pod_comparison *comparison)
{
	return (comparison->addresses.differs ? LINK_CHANGE_ADDRESSES : 0) |
	       (comparison->routes.differs ? LINK_CHANGE_ROUTES : 0);
}

static bool has_given_mtu(const struct lease *lease, const struct link *link)
{
	return link->mtu == lease->pod_mtu ||
	       ipoib_has_lowered_mtu(link->type, link->mtu, lease->pod_mtu);
}

/* Only where it was given one. */
static bool has_given_master(const struct settings *settings, const struct link *link)
{
	if (settings->bond.leg)
		return link->master == (int)settings->bond.ifindex;
	return !settings->options.vrf.table || link->master == vrf_ifindex(&settings->options.vrf);
}

static bool has_given_mac(const struct lease *lease, const struct link *link)
{
	return bond_sets_macs(&lease->settings.bond) || hwaddr_equal(&link->mac, &lease->pod_mac);
}

unsigned link_changes_find(const struct lease *lease, const struct link *link,
			   const struct pod_comparison *comparison)
{
	return (link->flags & IFF_UP ? 0 : LINK_CHANGE_DOWN) |
	       (text_equal(link->name, lease->settings.name) ? 0 : LINK_CHANGE_NAME) |
	       (has_given_mac(lease, link) ? 0 : LINK_CHANGE_MAC) |
	       (has_given_mtu(lease, link) ? 0 : LINK_CHANGE_MTU) |
	       (has_given_master(&lease->settings, link) ? 0 : LINK_CHANGE_MASTER) |
	       (comparison ? ip_changes(comparison) : 0);
}

void link_changes_list(unsigned changes, struct json *names)
{
	/* In the order of the bits. */
	static const char *const words[] = { "down",	  "name",   "mac",   "mtu",
					     "addresses", "routes", "master" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (changes >> i & 1)
			json_add_text(names, NULL, words[i]);
}

int link_changes_list_given(const struct lease *lease, struct addressing *given)
{
	return pod_list_given(&(struct pod_routing){ .position = lease->position,
						     .settings = &lease->settings,
						     .assigned = &lease->assigned },
			      given);
}

static bool can_be_read(const struct attachment *attachment)
{
	return attachment && attachment->state == ATTACHMENT_ATTACHED && attachment->ifindex;
}

void link_changes_request(struct attachment *attachment)
{
	attachment->changes.read_wanted = true;
	core_schedule(attachment->core);
}

void link_changes_note(struct attachment *attachment, const struct link *link)
{
	struct link_changes *changes = &attachment->changes;
	unsigned found;

	bond_note_link(attachment, link);
	if (!link) {
		strv_clear(&changes->addresses);
		*changes = (struct link_changes){ 0 };
		return;
	}
	/* IPoIB learns its MTU only with carrier, which an attach does not wait for. */
	if (has_given_mtu(attachment->lease, link))
		attachment->lease->pod_mtu = link->mtu;
	found = link_changes_find(attachment->lease, link, NULL) | (changes->found & IP_CHANGES);
	/* A link that goes down loses its IPv4 routes without an event. */
	if (found != changes->found)
		link_changes_request(attachment);
	changes->found = found;
	changes->mac = link->mac;
	changes->mtu = link->mtu;
	TEXT_COPY(changes->name, link->name);
}

void link_changes_tick(struct core *core)
{
	for (size_t i = 0, count = 0; i < core->device_count && count < LINKS_AT_ONCE; i++) {
		struct attachment *attachment =
			core->devices[core->link_changes_turn++ % core->device_count]->attachment;

		if (can_be_read(attachment)) {
			link_changes_request(attachment);
			count++;
		}
	}
}

static int run(void *data, struct error *error)
{
	const struct read_job *own = data;

	for (size_t i = 0; i < own->count; i++) {
		CLEANUP(netlink_free) struct netlink *pod = NULL;
		struct ip_reading *reading = &own->items[i];
		const uint64_t start_usec = clock_thread_usec();

		reading->result = netlink_open(reading->netns_fd, NETLINK_ROUTE, &pod);
		if (reading->result == 0)
			reading->result = pod_compare(pod, reading->addressed_ifindex,
						      &reading->given, &reading->comparison, error);
		reading->cost_usec = clock_thread_usec() - start_usec;
	}
	return 0;
}

static void take_result(struct core *core, const struct ip_reading *reading)
{
	const struct device *device = device_find(core, reading->id);
	struct attachment *attachment = device ? device->attachment : NULL;
	const struct compared_list *addresses = &reading->comparison.addresses;
	struct link_changes *changes;

	if (!can_be_read(attachment) || attachment->ifindex != reading->ifindex ||
	    !text_equal(attachment->lease->token, reading->token))
		return;
	changes = &attachment->changes;
	changes->due_usec = clock_now_usec() + PAUSE_MIN_USEC + PAUSE_PER_COST * reading->cost_usec;
	if (reading->result < 0)
		return;
	changes->found = (changes->found & ~IP_CHANGES) | ip_changes(&reading->comparison);
	strv_clear(&changes->addresses);
	for (size_t i = 0; addresses->differs && i < addresses->count; i++)
		if (addresses->items[i].origin == COMPARED_GIVEN ||
		    addresses->items[i].origin == COMPARED_ADDED)
			strv_add(&changes->addresses, addresses->items[i].text);
}

static void done(void *data, int result, struct error *error)
{
	const struct read_job *own = data;

	(void)error;
	for (size_t i = 0; result == 0 && i < own->count; i++)
		take_result(own->core, &own->items[i]);
}

static void clear(void *data)
{
	struct read_job *own = data;

	for (size_t i = 0; i < own->count; i++) {
		fd_close(&own->items[i].netns_fd);
		addressing_clear(&own->items[i].given);
		pod_comparison_clear(&own->items[i].comparison);
	}
	free(own->items);
}

static const struct job_type read_job = { sizeof(struct read_job), 1, run, done, clear };

static void add_to_job(struct read_job *job, struct attachment *attachment)
{
	struct ip_reading reading = {
		.netns_fd = fcntl(attachment->workload->netns.fd, F_DUPFD_CLOEXEC, 3),
		.ifindex = attachment->ifindex,
		.addressed_ifindex =
			settings_ifindex(&attachment->lease->settings, attachment->ifindex),
	};

	TEXT_COPY(reading.id, attachment->device->id);
	TEXT_COPY(reading.token, attachment->lease->token);
	if (reading.netns_fd >= 0 &&
	    link_changes_list_given(attachment->lease, &reading.given) == 0 &&
	    ARRAY_APPEND(job->items, job->count, reading) == 0) {
		attachment->changes.read_wanted = false;
		return;
	}
	fd_close(&reading.netns_fd);
	addressing_clear(&reading.given);
}

void link_changes_advance(struct core *core)
{
	struct read_job job = { .core = core };

	if (jobs_count(core->jobs, &read_job) > 0)
		return;
	for (size_t i = 0; i < core->device_count && job.count < LINKS_AT_ONCE; i++) {
		struct attachment *attachment = core->devices[i]->attachment;

		if (!can_be_read(attachment) || !attachment->changes.read_wanted || attachment->op)
			continue;
		/* Not at once: more events of its own attach may be to come. */
		if (!attachment->changes.due_usec)
			attachment->changes.due_usec = clock_now_usec() + PAUSE_MIN_USEC;
		if (core_is_due(core, attachment->changes.due_usec))
			add_to_job(&job, attachment);
	}
	if (job.count > 0)
		job_start(core->jobs, &read_job, NULL, &job);
}

void link_changes_to_json(const struct attachment *attachment, struct json *object)
{
	const struct link_changes *changes = &attachment->changes;
	struct json *current;

	if (!changes->found)
		return;
	link_changes_list(changes->found, json_add_array(object, "modified"));
	current = json_add_object(object, "current");
	json_add_bool(current, "up", !(changes->found & LINK_CHANGE_DOWN));
	if (changes->found & LINK_CHANGE_NAME)
		json_add_text(current, "name", changes->name);
	if (changes->found & LINK_CHANGE_MAC)
		json_add_text(current, "mac", hwaddr_text(&changes->mac).text);
	if (changes->found & LINK_CHANGE_MTU)
		json_add_u64(current, "mtu", changes->mtu);
	if (changes->found & LINK_CHANGE_ADDRESSES)
		json_add_strv(current, "addresses", &changes->addresses);
}
