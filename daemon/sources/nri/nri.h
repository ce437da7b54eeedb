/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* The NRI plugin. It connects whenever the runtime's socket is there, and again when it is lost. */
extern const struct source_type nri_source;
