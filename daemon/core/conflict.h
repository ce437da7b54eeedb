/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* The release that a reserved attachment has to wait for, or NULL: that of its device, of one that
 * has the MAC or address which it asks for, or of one that has bandwidth which it needs. */
const struct attachment *conflict_of(const struct attachment *attachment);
