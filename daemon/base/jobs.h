/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct error;
struct loop;

/* Work that blocks. Each job runs on a thread of its own, a worker, with a copy of what it needs.
 * The jobs of one type and key form a lane, where they wait for each other and for nothing else.
 * Only the loop's thread may call these. */
struct jobs;

struct job_type {
	size_t size; /* of a job's data */
	unsigned limit; /* how many run at once in one lane; 0: all */
	int (*run)(void *data, struct error *error); /* on the worker */
	void (*done)(void *data, int result, struct error *error); /* then on the loop */
	void (*clear)(void *data); /* last; may be NULL */
};

/* `after_each` follows every done(), and may be NULL. Without a loop no job ever begins: a test
 * then ends them with jobs_peek() and job_skip(). */
int jobs_new(struct loop *loop, void (*after_each)(void *userdata), void *userdata,
	     struct jobs **ret);
/* Waits for those that run. No done() is called any more. */
void jobs_free(struct jobs **pointer);

/* Moves the data into a job, and returns where it now is, which holds until done() returns.
 * Without memory it clears the data and returns NULL. The key may be NULL. */
void *job_start(struct jobs *jobs, const struct job_type *type, const char *key, void *data);
/* Ends a job that has not begun, as if it had returned this. Returns false if it has begun. */
bool job_skip(void *data, int result, const char *message);
/* The data of a job that has not begun, or NULL. Those of one lane come oldest first. */
void *jobs_peek(const struct jobs *jobs, const struct job_type **ret_type);

/* How many of the type wait or run. During its done(), a job no longer counts. */
size_t jobs_count(const struct jobs *jobs, const struct job_type *type);
/* Whether one more would begin at once. For work that is better decided on late than queued. */
bool jobs_have_room(const struct jobs *jobs, const struct job_type *type);
bool jobs_are_idle(const struct jobs *jobs);
