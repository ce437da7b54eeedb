/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/strv.h"

struct error;

/* What the operator has closed to new workloads: cordons.json in the state directory. */

#define CORDONS_VERSION 1

struct cordons {
	struct strv pools;
	struct strv devices;
};

/* No file is no cordons. Sets a damaged file aside, and fails with -EBADMSG. */
int cordons_load(const char *state_dir, struct cordons *ret, struct error *error);
int cordons_save(const char *state_dir, const struct cordons *cordons, struct error *error);
void cordons_clear(struct cordons *cordons);
