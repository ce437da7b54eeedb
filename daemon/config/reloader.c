/* SPDX-License-Identifier: Apache-2.0 */
#include "config/reloader.h"

#include <malloc.h>
#include <sys/queue.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/jobs.h"
#include "base/json.h"
#include "base/loop.h"
#include "config/comparison.h"
#include "config/config.h"
#include "config/written.h"

struct reloader_wait {
	struct reloader *reloader;
	enum reloader_task task;
	enum {
		WAIT_QUEUED,
		WAIT_RUNNING,
		WAIT_SERVED
	} state;
	void (*callback)(void *userdata, const struct reloader_outcome *outcome);
	void *userdata;
	TAILQ_ENTRY(reloader_wait) link;
};

struct reloader {
	struct reloader_owner owner;
	struct jobs *jobs;
	struct watch *timer;
	enum reloader_task queue[RELOADER_TASK_COUNT];
	size_t queued;
	struct config *spent; /* freeing a large one gets a turn of the loop to itself */
	TAILQ_HEAD(, reloader_wait) waits;
};

struct reading {
	struct reloader *reloader;
	enum reloader_task task;
	const struct config *loaded;
	bool labels_known;
	struct labels labels;

	struct config *config;
	struct json *changes;
	struct config_comparison comparison;
};

static const struct labels *labels_of(const struct reading *reading)
{
	return reading->labels_known ? &reading->labels : NULL;
}

static int preview(struct reading *reading, struct error *error)
{
	const int r = config_load_again(reading->loaded, &reading->config, error);

	if (r < 0)
		return r;
	reading->changes = json_new_array();
	if (written_compare(reading->loaded->written, reading->config->written, reading->changes) <
	    0)
		return error_no_memory(error);
	return 0;
}

static int do_task(struct reading *reading, struct error *error)
{
	const struct config *loaded = reading->loaded;

	switch (reading->task) {
	case RELOADER_RELOAD:
		return config_load_labelled(loaded->files.items[0], loaded->node_name,
					    labels_of(reading), &reading->config, error);
	case RELOADER_RELABEL:
		return config_relabel(loaded, labels_of(reading), &reading->config, error);
	case RELOADER_PREVIEW:
		return preview(reading, error);
	default:
		config_compare_files(loaded, &reading->comparison);
		return 0;
	}
}

/* Parsing takes some fifty times a file's size, which the heap would keep. */
static int read_files(void *data, struct error *error)
{
	const int r = do_task(data, error);

	malloc_trim(0);
	return r;
}

static void tell_waits(const struct reloader *reloader, const struct reloader_outcome *outcome)
{
	for (struct reloader_wait *wait = TAILQ_FIRST(&reloader->waits), *next; wait; wait = next) {
		next = TAILQ_NEXT(wait, link);
		if (wait->state != WAIT_RUNNING)
			continue;
		wait->state = WAIT_SERVED;
		wait->callback(wait->userdata, outcome);
	}
}

static void on_read(void *data, int result, struct error *error)
{
	struct reading *reading = data;
	const struct reloader_owner *owner = &reading->reloader->owner;
	struct reloader_outcome outcome = { result, error, reading->config, reading->changes };

	if (reading->task == RELOADER_RELABEL && result == 0 && !outcome.config &&
	    config_note_labels(*owner->config, labels_of(reading)) < 0)
		outcome.result = error_no_memory(error);
	if (reading->task == RELOADER_RELOAD)
		owner->reloaded(owner->userdata, &outcome);
	else if (reading->task == RELOADER_RELABEL)
		owner->relabelled(owner->userdata, &outcome);
	else if (reading->task == RELOADER_COMPARE)
		config_note_comparison(*owner->config, &reading->comparison);
	reading->config = NULL;
	reading->reloader->spent = outcome.config;
	tell_waits(reading->reloader, &outcome);
	watch_arm(reading->reloader->timer, 0);
}

static void reading_clear(void *data)
{
	struct reading *reading = data;

	labels_clear(&reading->labels);
	config_free(&reading->config);
	json_free(&reading->changes);
	buffer_clear(&reading->comparison.description);
}

static const struct job_type reading_job = { sizeof(struct reading), 1, read_files, on_read,
					     reading_clear };

static void begin_next(void *userdata)
{
	struct reloader *reloader = userdata;
	const struct reloader_owner *owner = &reloader->owner;
	struct reading reading = { reloader, reloader->queue[0], .loaded = *owner->config };
	const struct labels *labels = owner->labels(owner->userdata);
	struct reloader_wait *wait;
	struct error error;

	config_free(&reloader->spent);
	if (reloader->queued == 0 || !jobs_are_idle(reloader->jobs))
		return;
	ARRAY_REMOVE(reloader->queue, reloader->queued, 0);
	TAILQ_FOREACH(wait, &reloader->waits, link)
		if (wait->task == reading.task && wait->state == WAIT_QUEUED)
			wait->state = WAIT_RUNNING;
	if (reading.task == RELOADER_RELOAD)
		owner->reloading(owner->userdata);
	reading.labels_known = labels;
	if ((labels && labels_copy(&reading.labels, labels) < 0) ||
	    !job_start(reloader->jobs, &reading_job, NULL, &reading)) {
		reading_clear(&reading);
		on_read(&reading, error_no_memory(&error), &error);
	}
}

void reloader_request(struct reloader *reloader, enum reloader_task task)
{
	for (size_t i = 0; i < reloader->queued; i++)
		if (reloader->queue[i] == task)
			return;
	reloader->queue[reloader->queued++] = task;
	watch_arm(reloader->timer, 0);
}

int reloader_wait(struct reloader *reloader, enum reloader_task task,
		  void (*callback)(void *userdata, const struct reloader_outcome *outcome),
		  void *userdata, struct reloader_wait **ret)
{
	struct reloader_wait *wait = malloc(sizeof(*wait));

	if (!wait)
		return -ENOMEM;
	*wait = (struct reloader_wait){ reloader, task, WAIT_QUEUED, callback,
					.userdata = userdata };
	TAILQ_INSERT_TAIL(&reloader->waits, wait, link);
	reloader_request(reloader, task);
	*ret = wait;
	return 0;
}

void reloader_wait_free(struct reloader_wait **wait)
{
	if (*wait)
		TAILQ_REMOVE(&(*wait)->reloader->waits, *wait, link);
	pointer_free(wait);
}

bool reloader_is_idle(const struct reloader *reloader)
{
	return reloader->queued == 0 && jobs_are_idle(reloader->jobs);
}

int reloader_new(struct loop *loop, const struct reloader_owner *owner, struct reloader **ret)
{
	CLEANUP(reloader_free) struct reloader *reloader = malloc(sizeof(*reloader));
	int r;

	if (!reloader)
		return -ENOMEM;
	*reloader = (struct reloader){ .owner = *owner,
				       .waits = TAILQ_HEAD_INITIALIZER(reloader->waits) };
	r = jobs_new(loop, NULL, NULL, &reloader->jobs)
		    ?: watch_new_timer(loop, begin_next, reloader, &reloader->timer);
	if (r == 0)
		*ret = TAKE_PTR(reloader);
	return r;
}

void reloader_free(struct reloader **reloader)
{
	if (!*reloader)
		return;
	jobs_free(&(*reloader)->jobs);
	watch_free(&(*reloader)->timer);
	config_free(&(*reloader)->spent);
	pointer_free(reloader);
}
