/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/hardware.h"

struct error;

/* A struct original_driver is kept as vfio/ADDRESS.json in the runtime directory. */

int original_driver_save(const char *runtime_dir, const char *address,
			 const struct original_driver *original_driver, struct error *error);
/* A damaged file still says that the daemon bound the VF. */
struct original_driver original_driver_load(const char *runtime_dir, const char *address);
int original_driver_remove(const char *runtime_dir, const char *address);
