/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Loads kernel/uppers_probe.h on a worker. Until it is there, or without it, all works slower. */
void probe_start(struct core *core);
