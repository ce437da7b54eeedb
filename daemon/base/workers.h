/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct loop;

/* Threads for work that blocks. They are made on demand and end when there is nothing to do. */
struct workers;

/* The first member of a larger struct that holds all that the job needs. */
struct job {
	void (*run)(struct job *job); /* on a worker */
	void (*done)(struct job *job); /* then on the loop; it frees the job */
	bool urgent; /* never queued behind others */
	struct job *next;
};

int workers_new(struct loop *loop, struct workers **ret);
/* Only when idle. */
void workers_free(struct workers **workers);
void workers_submit(struct workers *workers, struct job *job);
/* Whether every job has had its done() called. */
bool workers_are_idle(const struct workers *workers);
