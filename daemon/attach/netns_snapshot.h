/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/strv.h"

/* The visible namespaces and their links, read once for all the leases whose workloads ended while
 * the daemon was down. It tells each release whether a search of its own could find anything. The
 * first worker that asks takes it. */
struct netns_snapshot {
	pthread_mutex_t lock;
	bool taken;
	bool complete;
	struct strv cookies;
	struct strv link_keys; /* every link's marker and parent */
};

#define NETNS_SNAPSHOT_EMPTY ((struct netns_snapshot){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Both are true without a snapshot. */
bool netns_snapshot_may_have_namespace(struct netns_snapshot *snapshot, uint64_t cookie);
bool netns_snapshot_may_have_link(struct netns_snapshot *snapshot, const char *marker,
				  const char *parent);
void netns_snapshot_clear(struct netns_snapshot *snapshot);
