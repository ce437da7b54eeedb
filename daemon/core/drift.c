/* SPDX-License-Identifier: Apache-2.0 */
#include "core/drift.h"

#include <linux/netlink.h>
#include <sys/param.h>

#include "attach/drift.h"
#include "base/jobs.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "core/commands.h"
#include "core/cordon.h"
#include "core/device.h"
#include "core/history.h"
#include "core/waiter.h"
#include "core/workload.h"
#include "kernel/netlink/netlink.h"
#include "kernel/pci/vf_message.h"

/* Reading a PF holds the RTNL lock, so however fast events come it takes a tenth of the time. */
#define PAUSE_MIN_USEC (200 * USEC_PER_MSEC)
#define PAUSE_MAX_USEC (5 * USEC_PER_SEC)
#define PAUSE_PER_COST 9
/* Against another manager, or a driver that refuses. */
#define REPAIR_PERIOD_USEC (10 * USEC_PER_SEC)
#define REPAIR_BURST 4

struct pf_reading {
	int ifindex;
	struct vf_list list; /* empty if it could not be read */
};

struct read_job {
	struct core *core;
	struct pf_reading *items;
	size_t count;
	uint64_t cost_usec;
};

/* A workload that hides its link still has the VF, so a lost one counts. */
static bool is_watched(const struct attachment *attachment)
{
	return attachment &&
	       (attachment->state == ATTACHMENT_ATTACHED || attachment->state == ATTACHMENT_LOST) &&
	       drift_applies(attachment->lease);
}

void drift_request(struct attachment *attachment)
{
	if (!is_watched(attachment))
		return;
	attachment->drift.read_wanted = true;
	core_schedule(attachment->core);
}

void drift_tick(struct core *core, bool all)
{
	for (size_t i = 0; i < core->device_count; i++) {
		struct attachment *attachment = core->devices[i]->attachment;

		if (attachment && (all || attachment->drift.unread))
			drift_request(attachment);
	}
}

static void note_admin_mac(struct attachment *attachment, const struct hwaddr *mac)
{
	const struct hwaddr before = attachment_mac(attachment);
	struct hwaddr after;

	attachment->drift.admin_mac = *mac;
	after = attachment_mac(attachment);
	attachment->workload->status_stale |= !hwaddr_equal(&before, &after);
}

static void set_problem(struct attachment *attachment, const char *message)
{
	char **problem = &attachment->drift.problem;

	if (*problem && text_equal(*problem, message))
		return;
	text_replace(problem, message);
	history_log(LOG_ERR, "drifted", attachment->lease, "%s has drifted on its PF: %s",
		    attachment->lease->settings.name, message);
}

static void take_state(struct attachment *attachment, const struct vf_state *now)
{
	struct drift_state *state = &attachment->drift;
	struct drift drift;

	state->unread = !now;
	if (!now)
		return;
	note_admin_mac(attachment, &now->admin_mac);
	drift = drift_find(attachment->lease, attachment->device->info.pf_driver, now,
			   &attachment->changes.mac);
	state->suspect = drift.settings;
	if (!state->suspect) {
		if (state->problem)
			history_log(LOG_INFO, "put_back", attachment->lease,
				    "%s has its settings on the PF again",
				    attachment->lease->settings.name);
		pointer_free(&state->problem);
	} else if (!state->problem && !state->asked && state->repair_due_usec > clock_now_usec()) {
		struct error problem;

		error_set(&problem, 0, "%s; something else keeps changing it", drift.text);
		/* Each repair is logged, so this is not. */
		text_replace(&state->problem, problem.message);
	}
}

static struct pf_reading *find_pf(const struct read_job *job, int ifindex)
{
	for (size_t i = 0; i < job->count; i++)
		if (job->items[i].ifindex == ifindex)
			return &job->items[i];
	return NULL;
}

static int run(void *data, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *host = NULL;
	struct read_job *own = data;
	const uint64_t start_usec = clock_now_usec();
	const int r = netlink_open(-1, NETLINK_ROUTE, &host);

	for (size_t i = 0; r == 0 && i < own->count; i++)
		vf_list_read(host, own->items[i].ifindex, &own->items[i].list, error);
	own->cost_usec = clock_now_usec() - start_usec;
	return r;
}

static void done(void *data, int result, struct error *error)
{
	const struct read_job *own = data;
	struct core *core = own->core;

	(void)result;
	(void)error;
	core->drift_due_usec =
		clock_now_usec() +
		MIN(PAUSE_MIN_USEC + PAUSE_PER_COST * own->cost_usec, PAUSE_MAX_USEC);
	for (size_t i = 0; i < core->device_count; i++) {
		struct attachment *attachment = core->devices[i]->attachment;
		const struct pf_reading *pf;

		/* One that has a job is read again after it. */
		if (!is_watched(attachment) || !attachment->drift.being_read || attachment->op)
			continue;
		attachment->drift.being_read = false;
		pf = find_pf(own, attachment->device->info.pf_ifindex);
		take_state(attachment,
			   pf ? vf_list_find(&pf->list, attachment->lease->hardware.vf_index)
			      : NULL);
	}
}

static void clear(void *data)
{
	struct read_job *own = data;

	for (size_t i = 0; i < own->count; i++)
		vf_list_clear(&own->items[i].list);
	free(own->items);
}

static const struct job_type read_job = { sizeof(struct read_job), 1, run, done, clear };

static void add_to_job(struct read_job *job, struct attachment *attachment)
{
	const int ifindex = attachment->device->info.pf_ifindex;

	if (!find_pf(job, ifindex) &&
	    ARRAY_APPEND(job->items, job->count, (struct pf_reading){ .ifindex = ifindex }) < 0)
		return;
	attachment->drift.read_wanted = false;
	attachment->drift.being_read = true;
}

static void advance_repair(struct attachment *attachment)
{
	struct drift_state *state = &attachment->drift;

	if (!state->suspect || state->repair_wanted || attachment->op ||
	    !(state->asked || core_is_due(attachment->core, state->repair_due_usec)))
		return;
	if (!state->asked)
		clock_spend(&state->repair_due_usec, REPAIR_PERIOD_USEC, REPAIR_BURST);
	state->repair_wanted = true;
	attachment_recheck(attachment);
}

void drift_advance(struct core *core)
{
	const bool may_read = jobs_count(core->jobs, &read_job) == 0;
	struct read_job job = { .core = core };
	bool awaited = false;

	for (size_t i = 0; i < core->device_count; i++) {
		struct attachment *attachment = core->devices[i]->attachment;
		struct drift_state *state;

		if (!is_watched(attachment))
			continue;
		state = &attachment->drift;
		advance_repair(attachment);
		if (state->read_wanted && may_read && !attachment->op && !state->repair_wanted &&
		    core_is_due(core, core->drift_due_usec))
			add_to_job(&job, attachment);
		state->asked &= state->read_wanted || state->being_read || state->suspect;
		awaited |= state->asked;
	}
	if (job.count > 0)
		job_start(core->jobs, &read_job, NULL, &job);
	if (!awaited)
		waiters_resolve(core, &core->drift_due_usec, WAIT_RELEASED, 0, NULL);
}

static void count_repair(struct attachment *attachment, const struct drift_repair *repair)
{
	for (unsigned i = 0; i < DRIFT_SETTING_COUNT; i++)
		attachment->core->statistics.drift_repairs[i] += repair->restored >> i & 1;
	attachment->drift.repairs++;
	attachment->drift.repaired_usec = clock_now_usec();
	history_log(LOG_WARNING, "put_back", attachment->lease,
		    "%s was changed on its PF, and is put back%s: %s",
		    attachment->lease->settings.name, repair->failure.message[0] ? " in part" : "",
		    repair->found.text);
}

void drift_note_job(struct attachment *attachment, const struct drift_repair *repair)
{
	struct drift_state *state = &attachment->drift;

	/* A reading from before or during the job may be out of date. */
	if (state->being_read)
		drift_request(attachment);
	state->being_read = false;
	if (!repair)
		return;
	if (repair->restored)
		count_repair(attachment, repair);
	state->asked = false;
	state->suspect = repair->failure.message[0];
	if (state->suspect)
		set_problem(attachment, repair->failure.message);
	else
		pointer_free(&state->problem);
}

static struct attachment *watched_at(const struct core *core, size_t index,
				     const struct device *only)
{
	struct device *device = core->devices[index];

	return (!only || device == only) && is_watched(device->attachment) ? device->attachment
									   : NULL;
}

const void *core_repair_drift(struct core *core, const char *name)
{
	const struct device *only = name ? cordon_find_device(core, name) : NULL;
	const void *subject = NULL;

	for (size_t i = 0; i < core->device_count; i++) {
		struct attachment *attachment = watched_at(core, i, only);

		if (!attachment)
			continue;
		attachment->drift.asked = true;
		drift_request(attachment);
		subject = &core->drift_due_usec;
	}
	return subject;
}

int core_list_drift_repairs(const struct core *core, const char *name, uint64_t since_usec,
			    struct json *ids, struct error *error)
{
	const struct device *only = name ? cordon_find_device(core, name) : NULL;

	for (size_t i = 0; i < core->device_count; i++) {
		const struct attachment *attachment = watched_at(core, i, only);

		if (!attachment)
			continue;
		if (attachment->drift.problem ||
		    (attachment->drift.unread && attachment->state == ATTACHMENT_ATTACHED))
			return error_set(error, -EIO, "cannot repair %s: %s",
					 attachment->device->id,
					 attachment->drift.problem ?: "its PF does not list it");
		if (attachment->drift.repaired_usec >= since_usec)
			json_add_text(ids, NULL, attachment->device->id);
	}
	return 0;
}
