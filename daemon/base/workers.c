/* SPDX-License-Identifier: Apache-2.0 */
#include "base/workers.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/loop.h"

/* They mostly wait: for an RCU grace period, a driver or an IPAM plugin. */
#define THREADS_MAX 32

struct queue {
	struct job *first;
	struct job *last;
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t thread_ended;
	struct queue waiting;
	struct queue finished;
	unsigned thread_count;
	int event_fd;

	/* The loop's alone. */
	struct watch *event;
	struct watch *retry;
	size_t outstanding;
};

static void queue_add(struct queue *queue, struct job *job, bool in_front)
{
	job->next = NULL;
	if (!queue->first) {
		queue->first = queue->last = job;
	} else if (in_front) {
		job->next = queue->first;
		queue->first = job;
	} else {
		queue->last->next = job;
		queue->last = job;
	}
}

static void *work(void *userdata)
{
	struct workers *workers = userdata;
	struct job *job;

	pthread_mutex_lock(&workers->lock);
	while ((job = workers->waiting.first)) {
		workers->waiting.first = job->next;
		pthread_mutex_unlock(&workers->lock);
		job->run(job);
		pthread_mutex_lock(&workers->lock);
		queue_add(&workers->finished, job, false);
		eventfd_write(workers->event_fd, 1);
	}
	workers->thread_count--;
	pthread_cond_signal(&workers->thread_ended);
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

static void start_thread(void *userdata)
{
	struct workers *workers = userdata;
	pthread_t thread;

	pthread_mutex_lock(&workers->lock);
	if (workers->waiting.first &&
	    (workers->thread_count < THREADS_MAX || workers->waiting.first->urgent)) {
		if (pthread_create(&thread, NULL, work, workers) == 0) {
			pthread_detach(thread);
			workers->thread_count++;
		} else {
			watch_arm(workers->retry, USEC_PER_SEC);
		}
	}
	pthread_mutex_unlock(&workers->lock);
}

static void finish_jobs(void *userdata, uint32_t events)
{
	struct workers *workers = userdata;
	struct job *job, *next;
	eventfd_t count;

	(void)events;
	pthread_mutex_lock(&workers->lock);
	eventfd_read(workers->event_fd, &count);
	job = TAKE_PTR(workers->finished.first);
	pthread_mutex_unlock(&workers->lock);
	for (; job; job = next) {
		next = job->next;
		workers->outstanding--;
		job->done(job);
	}
}

int workers_new(struct loop *loop, struct workers **ret)
{
	CLEANUP(workers_free) struct workers *workers = malloc(sizeof(*workers));
	int r;

	if (!workers)
		return -ENOMEM;
	*workers = (struct workers){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.thread_ended = PTHREAD_COND_INITIALIZER,
		.event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	if (workers->event_fd < 0)
		return -errno;
	r = watch_new_fd(loop, workers->event_fd, EPOLLIN, finish_jobs, workers, &workers->event);
	if (r == 0)
		r = watch_new_timer(loop, start_thread, workers, &workers->retry);
	if (r == 0)
		*ret = TAKE_PTR(workers);
	return r;
}

void workers_free(struct workers **workers)
{
	struct workers *pool = TAKE_PTR(*workers);

	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	while (pool->thread_count > 0)
		pthread_cond_wait(&pool->thread_ended, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	watch_free(&pool->event);
	watch_free(&pool->retry);
	fd_close(&pool->event_fd);
	free(pool);
}

void workers_submit(struct workers *workers, struct job *job)
{
	workers->outstanding++;
	pthread_mutex_lock(&workers->lock);
	queue_add(&workers->waiting, job, job->urgent);
	pthread_mutex_unlock(&workers->lock);
	start_thread(workers);
}

bool workers_are_idle(const struct workers *workers)
{
	return workers->outstanding == 0;
}
