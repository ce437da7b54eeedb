/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct json;

/* The outcomes of a selftest. A check returns 0 if it passes, a negative errno if it fails, or
 * CHECK_SKIPPED. Its error has the cause, and after a pass may say what was seen. */

#define CHECK_SKIPPED 1

struct outcome {
	int result;
	struct error error;
};

struct checks {
	struct json *rows;
	size_t passed;
	size_t failed;
	size_t skipped;
	bool live; /* each is printed as it comes */
	bool only_failures; /* the others are dropped */

	const char *pool; /* of those that follow; may be NULL */
	const char *title;
	bool heading_due;
};

/* The texts are borrowed until the next call. */
void checks_begin(struct checks *checks, const char *pool, const char *title);
/* Either device may be NULL. */
void checks_add(struct checks *checks, const char *name, const char *device, const char *other,
		const struct outcome *outcome);
