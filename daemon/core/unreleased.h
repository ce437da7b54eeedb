/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

struct error;

/* What a core without pools or workloads has still to give back. */

/* Whether each has been tried. */
bool unreleased_are_final(const struct core *core);
/* Logs each, and fails if there is any. */
int unreleased_report(const struct core *core, struct error *error);
/* Removes what stays pinned even for a core that has nothing. */
void unreleased_remove_pins(const struct paths *paths);
