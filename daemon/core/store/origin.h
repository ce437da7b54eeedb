/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/hardware.h"

struct error;

/* What a VF was before the daemon bound it to VFIO, kept as vfio/ADDRESS.json in the runtime
 * directory. Selectors go by it, and a VF that has one is given back when it leaves its pool. */
struct origin {
	bool known;
	char driver[DRIVER_NAME_SIZE];
	char name[LINK_NAME_SIZE];
};

int origin_save(const char *runtime_dir, const char *address, const struct origin *origin,
		struct error *error);
/* A damaged file still says that the daemon bound the VF. */
struct origin origin_load(const char *runtime_dir, const char *address);
int origin_remove(const char *runtime_dir, const char *address);
