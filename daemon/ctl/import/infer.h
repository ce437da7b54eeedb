/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct import;

/* Gives each pool what its own input leaves open, from the other objects: the prefix of its
 * resource, and whether it has VFs or whole NICs. A guess gets a note. */
void import_infer(struct import *import);

/* Whether a PCI id is that of a VF, or a vendor one whose NICs exist only in VMs. */
bool import_is_vf_id(const char *id);
bool import_is_virtual_vendor(const char *id);
