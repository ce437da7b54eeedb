/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/address_state.h"

/* The built-in IPAM in the core: tells each address space what the config, the leases and the
 * waiting attaches need of it. A core without it, as for a release of everything, gives no such
 * address. */

int address_spaces_start(struct core *core, struct api *api, struct error *error);
void address_spaces_free(struct address_spaces **pointer);
/* These two accept a core without them. */
void address_spaces_reconfigure(struct core *core);
/* Does nothing unless something has changed or is due. */
void address_spaces_advance(struct core *core);
/* Makes it if need be. NULL without memory. It is good until the next advance. */
struct address_space *address_space_ensure(struct core *core, const char *name);
