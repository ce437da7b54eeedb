/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Writes the files by which the hook decides alone. After a failure the slow timer tries again. */
void label_keys_publish(struct core *core);
