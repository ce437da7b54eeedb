/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/cleanup.h"
#include "ctl/diagnose/series.h"

struct json;

/* What the checks of `vfplugctl diagnose` share. They make no system calls. */

/* Worst first. */
enum gravity {
	GRAVITY_ERROR, /* something does not work, or did not */
	GRAVITY_WARNING, /* it works worse than it could, or may not */
	GRAVITY_NOTE, /* it may explain something */
	GRAVITY_COUNT,
};

struct diagnosis {
	/* Given. */
	const struct json *workload; /* the answer to `status NAME` */
	struct series before; /* about `seconds` before `now` */
	struct series now;
	double seconds;
	const char *no_series; /* why there are none, or NULL */
	bool no_btf; /* so the daemon cannot count drops */

	/* The interface that is being checked. NULL for the workload as a whole. */
	const struct json *interface;
	const struct json *live;
	const char *device;

	struct json *findings[GRAVITY_COUNT];
	struct json *last;
	struct json *unchecked;
};

/* Running out of memory sticks in the findings. */
void diagnosis_find(struct diagnosis *diagnosis, enum gravity gravity, const char *check,
		    const char *format, ...) PRINTF(4, 5);
/* What to do about the last finding. */
void diagnosis_advise(struct diagnosis *diagnosis, const char *format, ...) PRINTF(2, 3);
void diagnosis_skip(struct diagnosis *diagnosis, const char *what, const char *why);

/* How much a counter of `now` has risen since `before`. 0 if that is not known. */
uint64_t diagnosis_rise(const struct diagnosis *diagnosis, const struct point *point);

struct tally_text {
	char text[96];
};

/* As in "3 times since the attach, 1 just now". */
struct tally_text diagnosis_tally(const struct diagnosis *diagnosis, const struct point *point);

/* Never NULL. */
const char *diagnosis_text(const struct json *object, const char *key);
/* 0 if it is absent. */
uint64_t diagnosis_number(const struct json *object, const char *key);
