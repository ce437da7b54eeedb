/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct listing;

/* A listing that precreate leaves in podman's bundle for createRuntime, so that podman is asked
 * once for each start. It goes with the bundle. Without it the question is asked again. */

void memo_leave(const char *bundle, const struct listing *listing);
/* Returns whether there was one, and removes it. */
bool memo_take(const char *bundle, struct listing *listing);
