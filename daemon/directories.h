/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <limits.h>

#include "model/paths.h"

struct error;

/* The daemon's directories, which one process at a time may use. */
struct directories {
	struct paths paths;
	char runtime_dir[PATH_MAX]; /* resolved; `paths` then points here */
	int locks[2];
};

#define DIRECTORIES_OF(given) ((struct directories){ .paths = (given), .locks = { -1, -1 } })

/* Makes and locks them. -EBUSY: another daemon has. */
int directories_claim(struct directories *directories, struct error *error);
void directories_clear(struct directories *directories);
