/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/store/origin.h"
#include "kernel/survey.h"

struct paths;

/* The work of core/prepare.h, on a worker. */

enum preparation_kind {
	PREPARATION_NONE,
	PREPARATION_BIND,
	PREPARATION_UNBIND,
	PREPARATION_GUID,
};

struct preparation {
	enum preparation_kind kind;
	const struct paths *paths;
	char id[DEVICE_ID_SIZE];
	struct origin origin; /* kept up to date */
	bool surveyed; /* afterwards */
	struct surveyed facts;
};

int preparation_run(struct preparation *preparation, struct error *error);
