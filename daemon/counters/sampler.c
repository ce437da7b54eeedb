/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/sampler.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "counters/table.h"

/* Others are not queued, so that no read waits with a namespace in its hand. */
#define READS_MAX 16
/* For a starting point, when nobody scrapes. */
#define TRIES_MAX 3
/* A slow driver is asked less often. It may hold the RTNL lock all the while. */
#define REST_PER_COST 10
#define END_WAIT_USEC (200 * USEC_PER_MSEC)
/* Before any other. */
#define DUE_FIRST 1

struct read_job {
	struct sampler *sampler;
	struct sample_target *target; /* NULL once it has been removed */
	struct sample_target what; /* a copy, with a descriptor of its own, and the result */
	uint64_t started_usec;
	atomic_bool returned;
};

struct sampler {
	struct sampler_timing timing;
	void (*on_reading)(void *userdata, struct sample_target *target);
	void *userdata;
	struct jobs *jobs;
	struct watch *timer;
	struct table targets; /* by key_of() */
	struct read_job *reads[READS_MAX];
	size_t read_count;
	uint64_t wanted_until_usec;
	uint64_t logged_usec;
};

static int run(void *data, struct error *error)
{
	struct read_job *own = data;
	struct sample_target *what = &own->what;
	int r;

	if (what->kind == TARGET_PF)
		r = reading_take_pf(&what->reading, what->pf_ifindex, error);
	else
		r = reading_take_port(&what->reading, what->netns_fd, &what->port,
				      what->kind == TARGET_HCA, error);
	fd_close(&what->netns_fd);
	own->returned = true;
	return r;
}

static void plan_read(struct sample_target *target, uint64_t due_usec)
{
	if (!target->due_usec || due_usec < target->due_usec)
		target->due_usec = due_usec;
}

static void plan_next(const struct sampler *sampler, struct sample_target *target,
		      uint64_t started_usec)
{
	const struct sampler_timing *timing = &sampler->timing;
	const uint64_t now_usec = clock_now_usec();
	uint64_t rest_usec = REST_PER_COST * (now_usec - started_usec);

	if (rest_usec < timing->rest_usec)
		rest_usec = timing->rest_usec;
	if (rest_usec > timing->period_usec)
		rest_usec = timing->period_usec;
	target->rested_usec = started_usec + rest_usec;
	/* A scrape came during the read. */
	if (target->due_usec > DUE_FIRST && target->due_usec < target->rested_usec)
		target->due_usec = target->rested_usec;
	if (target->failed && target->tries_left)
		plan_read(target, now_usec + timing->rest_usec);
	if (now_usec < sampler->wanted_until_usec)
		plan_read(target, now_usec + timing->period_usec);
}

static void take_result(struct sampler *sampler, struct read_job *own, int result,
			const struct error *error)
{
	struct sample_target *target = own->target;

	target->failed = result < 0;
	target->read_usec = target->failed ? 0 : own->started_usec;
	plan_next(sampler, target, own->started_usec);
	if (target->failed) {
		/* A device that has gone is the core's to report. */
		if (result != -ENODEV && log_allowed(&sampler->logged_usec))
			log_about(LOG_WARNING, NULL, target->card, "cannot read its counters: %s",
				  error->message);
		return;
	}
	reading_clear(&target->reading);
	target->reading = TAKE_STRUCT(own->what.reading);
	sampler->on_reading(sampler->userdata, target);
}

static void clear(void *data)
{
	struct read_job *own = data;

	reading_clear(&own->what.reading);
	fd_close(&own->what.netns_fd);
}

static void done(void *data, int result, struct error *error)
{
	struct read_job *own = data;
	struct sampler *sampler = own->sampler;

	for (size_t i = 0; i < sampler->read_count; i++)
		if (sampler->reads[i] == own)
			sampler->reads[i] = sampler->reads[--sampler->read_count];
	if (own->target)
		take_result(sampler, own, result, error);
	watch_arm(sampler->timer, 0);
}

static const struct job_type read_job = {
	.size = sizeof(struct read_job),
	.run = run,
	.done = done,
	.clear = clear,
};

static int start_read(struct sampler *sampler, struct sample_target *target)
{
	struct read_job job = {
		.sampler = sampler,
		.target = target,
		.what = *target,
		.started_usec = clock_now_usec(),
	};

	job.what.reading = (struct reading){ 0 };
	if (target->netns_fd >= 0) {
		job.what.netns_fd = fcntl(target->netns_fd, F_DUPFD_CLOEXEC, 3);
		if (job.what.netns_fd < 0)
			return -errno;
	}
	sampler->reads[sampler->read_count] = job_start(sampler->jobs, &read_job, NULL, &job);
	if (!sampler->reads[sampler->read_count])
		return -ENOMEM;
	sampler->read_count++;
	target->due_usec = 0;
	target->tries_left -= target->tries_left > 0;
	return 0;
}

static const struct read_job *read_of_card(const struct sampler *sampler, const char *card)
{
	for (size_t i = 0; i < sampler->read_count; i++)
		if (text_equal(sampler->reads[i]->what.card, card))
			return sampler->reads[i];
	return NULL;
}

static struct sample_target *next_target(const struct sampler *sampler)
{
	struct sample_target *next = NULL;

	for (size_t i = 0; i < sampler->targets.count; i++) {
		struct sample_target *target = sampler->targets.items[i].value;

		if (target->due_usec && (!next || target->due_usec < next->due_usec) &&
		    !read_of_card(sampler, target->card))
			next = target;
	}
	return next;
}

static void start_due(void *userdata)
{
	struct sampler *sampler = userdata;
	struct sample_target *target;

	while (sampler->read_count < READS_MAX && (target = next_target(sampler))) {
		const uint64_t now_usec = clock_now_usec();

		if (target->due_usec > now_usec) {
			watch_arm(sampler->timer, target->due_usec - now_usec);
			return;
		}
		if (start_read(sampler, target) < 0) {
			watch_arm(sampler->timer, sampler->timing.rest_usec);
			return;
		}
	}
}

int sampler_new(struct loop *loop, const struct sampler_timing *timing,
		void (*on_reading)(void *userdata, struct sample_target *target), void *userdata,
		struct sampler **ret)
{
	CLEANUP(sampler_free) struct sampler *sampler = malloc(sizeof(*sampler));
	int r;

	if (!sampler)
		return -ENOMEM;
	*sampler = (struct sampler){ .timing = *timing,
				     .on_reading = on_reading,
				     .userdata = userdata };
	r = jobs_new(loop, NULL, NULL, &sampler->jobs);
	if (r == 0)
		r = watch_new_timer(loop, start_due, sampler, &sampler->timer);
	if (r == 0)
		*ret = TAKE_PTR(sampler);
	return r;
}

static bool drop_target(void *userdata, const char *key, void *value)
{
	const struct sampler *sampler = userdata;
	struct sample_target *target = value;

	(void)key;
	for (size_t i = 0; i < sampler->read_count; i++)
		if (sampler->reads[i]->target == target)
			sampler->reads[i]->target = NULL;
	reading_clear(&target->reading);
	return true;
}

static bool reads_have_returned(const struct sampler *sampler)
{
	const uint64_t deadline_usec = clock_now_usec() + END_WAIT_USEC;

	for (size_t i = 0; i < sampler->read_count; i++)
		while (!sampler->reads[i]->returned)
			if (!clock_pause_before(deadline_usec))
				return false;
	return true;
}

void sampler_free(struct sampler **pointer)
{
	/* Keeps it in sight of a leak checker. */
	static struct sampler *volatile abandoned __attribute__((unused));
	struct sampler *sampler = TAKE_PTR(*pointer);

	if (!sampler)
		return;
	watch_free(&sampler->timer);
	while (sampler->targets.count > 0)
		sampler_sweep(sampler);
	if (!reads_have_returned(sampler)) {
		abandoned = sampler;
		return;
	}
	jobs_free(&sampler->jobs);
	free(sampler);
}

/* A PF can be a shared HCA too. */
static const char *key_of(enum target_kind kind, const char *id, char key[TABLE_KEY_SIZE])
{
	key[0] = (char)('0' + kind);
	*stpncpy(key + 1, id, TABLE_KEY_SIZE - 2) = '\0';
	return key;
}

struct sample_target *sampler_need(struct sampler *sampler, enum target_kind kind, const char *id,
				   const char *card)
{
	char key[TABLE_KEY_SIZE];
	struct sample_target *target =
		table_need(&sampler->targets, key_of(kind, id, key), sizeof(*target));

	if (target && !target->kind) {
		*target = (struct sample_target){ .kind = kind, .netns_fd = -1 };
		TEXT_COPY(target->card, card);
		sampler_hurry(sampler, target);
	}
	return target;
}

void sampler_sweep(struct sampler *sampler)
{
	table_sweep(&sampler->targets, drop_target, sampler);
}

const struct sample_target *sampler_find_fresh(struct sampler *sampler, enum target_kind kind,
					       const char *id)
{
	char key[TABLE_KEY_SIZE];
	const struct sample_target *target = table_find(&sampler->targets, key_of(kind, id, key));

	return target && sampler_is_fresh(sampler, target->read_usec) ? target : NULL;
}

void sampler_hurry(struct sampler *sampler, struct sample_target *target)
{
	target->tries_left = TRIES_MAX;
	plan_read(target, DUE_FIRST);
	watch_arm(sampler->timer, 0);
}

void sampler_note_scrape(struct sampler *sampler)
{
	const uint64_t now_usec = clock_now_usec();

	sampler->wanted_until_usec = now_usec + sampler->timing.linger_usec;
	for (size_t i = 0; i < sampler->targets.count; i++) {
		struct sample_target *target = sampler->targets.items[i].value;

		plan_read(target, target->rested_usec > now_usec ? target->rested_usec : now_usec);
	}
	watch_arm(sampler->timer, 0);
}

bool sampler_is_fresh(const struct sampler *sampler, uint64_t read_usec)
{
	return read_usec && clock_now_usec() - read_usec <= sampler->timing.fresh_usec;
}

bool sampler_is_failing(const struct sampler *sampler, const struct sample_target *target)
{
	const struct read_job *read = read_of_card(sampler, target->card);

	return target->failed || (read && !sampler_is_fresh(sampler, read->started_usec));
}
