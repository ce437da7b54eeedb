/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/hardware.h"

struct error;

/* A struct mtu_change is kept as pfs/ADDRESS.json in the runtime directory. */

int mtu_change_save(const char *runtime_dir, const char *address, const struct mtu_change *change,
		    struct error *error);
/* All zeroes if the file is missing or damaged. */
struct mtu_change mtu_change_load(const char *runtime_dir, const char *address);
int mtu_change_remove(const char *runtime_dir, const char *address);
