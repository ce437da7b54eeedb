/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct container_info;

/* What precreate has learned of a container, left in podman's bundle for createRuntime, so that
 * podman is asked once for each start. It goes with the bundle. Without it the question is asked
 * again. */

void label_cache_save(const char *bundle, const struct container_info *info);
/* Returns whether there was one, and removes it. */
bool label_cache_take(const char *bundle, struct container_info *info);
