/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "api/api.h"
#include "base/error.h"
#include "config/config.h"

/* Finds out which shape of slices the cluster can take, and asks again from time to time. */

struct shape {
	/* The caller sets these three, and zeroes the rest. */
	struct api *api;
	void (*changed)(void *userdata);
	void *userdata;

	enum dra_shape wanted;
	enum dra_shape chosen; /* DRA_SHAPE_AUTO: not yet known */
	struct error reason; /* for that choice */
	struct error problem; /* why the last asking failed, or empty */
	struct api_call *call;
	uint64_t due_usec;
	unsigned failures;
};

/* Call it every second. */
void shape_advance(struct shape *shape, enum dra_shape wanted);
void shape_close(struct shape *shape);

/* Whether the scheduler of a release such as "v1.35.2+k3s1" can place shares of a device. That of
 * 1.34 checks the wrong device of a slice, and can crash. */
bool shape_release_can_share(const char *version);
