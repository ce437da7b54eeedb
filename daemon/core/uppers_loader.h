/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Loads kernel/bpf/uppers_probe.h on a worker. Until it is there, or without it, all works slower.
 */
void uppers_loader_start(struct core *core);
bool uppers_loader_is_running(const struct core *core);
