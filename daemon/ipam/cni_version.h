/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct stat;

/* Which version of CNI a plugin is spoken to in. The texts are static. */

#define CNI_VERSION_ASSUMED "1.0.0"

/* The newest that both sides speak, by what the plugin printed for VERSION, or NULL. A plugin that
 * lists none gets the assumed one. */
const char *cni_version_choose(const char *text, size_t length);

/* The choice is kept in the runtime directory, for as long as the plugin's file stays the same.
 * NULL: it is not known. */
const char *cni_version_recall(const char *runtime_dir, const char *type, const struct stat *file);
void cni_version_keep(const char *runtime_dir, const char *type, const struct stat *file,
		      const char *version);
