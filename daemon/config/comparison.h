/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct config;
struct config_comparison;

/* Tells whether the files of a config from config_load() have been edited since. */

/* Whether they held another config, or none, at the last comparison. */
bool config_files_changed(const struct config *config);
/* Whether the files have been touched since then. It opens none. */
bool config_needs_comparing(const struct config *config);

/* Leaves the result alone if there is no need, or if the files cannot be read at the moment. */
void config_compare_files(const struct config *config, struct config_comparison *ret);
/* Takes it, unless it is all zeroes. */
void config_note_comparison(struct config *config, struct config_comparison *comparison);
