/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Runs the scans that inventory_request_scan() asks for, and brings them into the inventory. */

/* Takes the first scan, and blocks for it. */
int scanner_start(struct core *core, struct error *error);
