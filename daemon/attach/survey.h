/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/strv.h"

/* One look through the visible namespaces, for all the leases whose workloads ended while the
 * daemon was down. It tells each release whether a search of its own could find anything. The first
 * worker that asks takes it. */
struct survey {
	pthread_mutex_t lock;
	bool taken;
	bool complete;
	struct strv cookies;
	struct strv link_keys; /* every link's marker and parent */
};

#define SURVEY_EMPTY ((struct survey){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Both are true without a survey. */
bool survey_may_have_namespace(struct survey *survey, uint64_t cookie);
bool survey_may_have_link(struct survey *survey, const char *marker, const char *parent);
void survey_clear(struct survey *survey);
