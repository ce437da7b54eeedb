/* SPDX-License-Identifier: Apache-2.0 */
#include "base/jobs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/loop.h"

struct job {
	TAILQ_ENTRY(job) entry;
	struct lane *lane;
	bool begun;
	pthread_t thread;
	atomic_bool returned;
	int result;
	struct error error;
	max_align_t data[];
};

/* It exists while it has jobs. Those that have begun come first. */
struct lane {
	LIST_ENTRY(lane) entry;
	TAILQ_HEAD(, job) queue;
	size_t count;
	struct jobs *jobs;
	const struct job_type *type;
	char key[];
};

struct jobs {
	LIST_HEAD(, lane) lanes;
	void (*after_each)(void *userdata);
	void *userdata;
	int event_fd;
	struct watch *event;
	struct watch *retry;
};

static void *work(void *userdata)
{
	struct job *job = userdata;

	job->result = job->lane->type->run(job->data, &job->error);
	job->returned = true;
	eventfd_write(job->lane->jobs->event_fd, 1);
	return NULL;
}

static void begin_lane(struct lane *lane)
{
	unsigned running = 0;
	struct job *job;

	TAILQ_FOREACH(job, &lane->queue, entry) {
		if (!job->begun && pthread_create(&job->thread, NULL, work, job) != 0) {
			watch_arm(lane->jobs->retry, USEC_PER_SEC);
			return;
		}
		job->begun = true;
		if (++running == lane->type->limit)
			return;
	}
}

static void begin_all(void *userdata)
{
	const struct jobs *jobs = userdata;
	struct lane *lane;

	LIST_FOREACH(lane, &jobs->lanes, entry)
		if (jobs->event)
			begin_lane(lane);
}

static void finish(struct job *job, bool report)
{
	struct lane *lane = job->lane;
	const struct job_type *type = lane->type;
	struct jobs *jobs = lane->jobs;

	if (job->begun)
		pthread_join(job->thread, NULL);
	TAILQ_REMOVE(&lane->queue, job, entry);
	if (--lane->count == 0) {
		LIST_REMOVE(lane, entry);
		free(lane);
	}
	if (report)
		type->done(job->data, job->result, &job->error);
	if (type->clear)
		type->clear(job->data);
	free(job);
	if (report && jobs->after_each)
		jobs->after_each(jobs->userdata);
}

static struct job *first_returned(const struct jobs *jobs)
{
	struct lane *lane;
	struct job *job;

	LIST_FOREACH(lane, &jobs->lanes, entry)
		for (job = TAILQ_FIRST(&lane->queue); job && job->begun;
		     job = TAILQ_NEXT(job, entry))
			if (job->returned)
				return job;
	return NULL;
}

static void on_returned(void *userdata, uint32_t events)
{
	struct jobs *jobs = userdata;
	struct job *job;
	eventfd_t count = 0;

	(void)events;
	/* No more than it tells of, so that a stream of jobs starves nothing else. */
	eventfd_read(jobs->event_fd, &count);
	while (count-- > 0 && (job = first_returned(jobs)))
		finish(job, true);
	begin_all(jobs);
}

int jobs_new(struct loop *loop, void (*after_each)(void *userdata), void *userdata,
	     struct jobs **ret)
{
	CLEANUP(jobs_free) struct jobs *jobs = malloc(sizeof(*jobs));
	int r = 0;

	if (!jobs)
		return -ENOMEM;
	*jobs = (struct jobs){ .after_each = after_each,
			       .userdata = userdata,
			       .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	if (jobs->event_fd < 0)
		return -errno;
	if (loop)
		r = watch_new_fd(loop, jobs->event_fd, EPOLLIN, on_returned, jobs, &jobs->event);
	if (loop && r == 0)
		r = watch_new_timer(loop, begin_all, jobs, &jobs->retry);
	if (r == 0)
		*ret = TAKE_PTR(jobs);
	return r;
}

void jobs_free(struct jobs **pointer)
{
	struct jobs *jobs = TAKE_PTR(*pointer);

	if (!jobs)
		return;
	while (!jobs_are_idle(jobs))
		finish(TAILQ_FIRST(&LIST_FIRST(&jobs->lanes)->queue), false);
	watch_free(&jobs->event);
	watch_free(&jobs->retry);
	fd_close(&jobs->event_fd);
	free(jobs);
}

static struct lane *ensure_lane(struct jobs *jobs, const struct job_type *type, const char *key)
{
	const size_t key_size = strlen(key) + 1;
	struct lane *lane;

	LIST_FOREACH(lane, &jobs->lanes, entry)
		if (lane->type == type && strcmp(lane->key, key) == 0)
			return lane;
	lane = malloc(sizeof(*lane) + key_size);
	if (!lane)
		return NULL;
	*lane = (struct lane){ .jobs = jobs, .type = type };
	memcpy(lane->key, key, key_size);
	TAILQ_INIT(&lane->queue);
	LIST_INSERT_HEAD(&jobs->lanes, lane, entry);
	return lane;
}

void *job_start(struct jobs *jobs, const struct job_type *type, const char *key, void *data)
{
	struct job *job = calloc(1, sizeof(*job) + type->size);
	struct lane *lane = job ? ensure_lane(jobs, type, key ? key : "") : NULL;

	if (!lane) {
		free(job);
		if (type->clear)
			type->clear(data);
		return NULL;
	}
	job->lane = lane;
	memcpy(job->data, data, type->size);
	TAILQ_INSERT_TAIL(&lane->queue, job, entry);
	lane->count++;
	begin_all(jobs);
	return job->data;
}

bool job_skip(void *data, int result, const char *message)
{
	struct job *job = (struct job *)((char *)data - offsetof(struct job, data));

	if (job->begun)
		return false;
	job->result = error_set(&job->error, result, "%s", message);
	finish(job, true);
	return true;
}

void *jobs_peek(const struct jobs *jobs, const struct job_type **ret_type)
{
	struct lane *lane;
	struct job *job;

	LIST_FOREACH(lane, &jobs->lanes, entry)
		TAILQ_FOREACH(job, &lane->queue, entry)
			if (!job->begun) {
				*ret_type = lane->type;
				return job->data;
			}
	return NULL;
}

size_t jobs_count(const struct jobs *jobs, const struct job_type *type)
{
	const struct lane *lane;
	size_t count = 0;

	LIST_FOREACH(lane, &jobs->lanes, entry)
		count += lane->type == type ? lane->count : 0;
	return count;
}

bool jobs_have_room(const struct jobs *jobs, const struct job_type *type)
{
	return !type->limit || jobs_count(jobs, type) < type->limit;
}

bool jobs_are_idle(const struct jobs *jobs)
{
	return LIST_EMPTY(&jobs->lanes);
}
