/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "api/api.h"
#include "base/error.h"
#include "sources/dra/slices.h"

/* Keeps the node's ResourceSlices in the API as they should be. */

/* Each pass looks at every slice, so it starts many writes, which the client queues. */
#define PUBLISHER_WRITES_MAX 64

struct publisher {
	/* The caller sets these three, and zeroes the rest. */
	struct api *api;
	void (*changed)(void *userdata); /* publisher_advance() has something new to go by */
	void *userdata;

	struct api_watch *watch;
	struct published *items; /* by name */
	size_t count;
	struct slice_write {
		struct publisher *publisher;
		struct api_call *call; /* NULL: this one is free */
		char *name;
		uint32_t hash;
	} writes[PUBLISHER_WRITES_MAX];
	size_t wanted; /* slices, at the last advance */
	bool settled; /* the API had all of them then, and no others */
	struct error problem; /* the last write's, until it is settled */
};

int publisher_open(struct publisher *publisher);
/* Starts the next writes, if any. Call it again every second until it is settled. */
void publisher_advance(struct publisher *publisher, const struct slices *slices, bool may_create);
/* Deletes all the slices, without waiting. */
void publisher_withdraw(struct publisher *publisher);
void publisher_close(struct publisher *publisher);
