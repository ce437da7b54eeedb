/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/hardware.h"

struct error;

/* What a VF was before the daemon bound it to VFIO, kept as vfio/ADDRESS.json in the runtime
 * directory. Selectors go by it, and a VF that has one is given back when it leaves its pool. */
struct original_driver {
	bool known;
	char driver[DRIVER_NAME_SIZE];
	char name[LINK_NAME_SIZE];
};

int original_driver_save(const char *runtime_dir, const char *address,
			 const struct original_driver *original_driver, struct error *error);
/* A damaged file still says that the daemon bound the VF. */
struct original_driver original_driver_load(const char *runtime_dir, const char *address);
int original_driver_remove(const char *runtime_dir, const char *address);
