/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* Serves the CNI plugin, which passes on what the runtime gave it. */
extern const struct source_type cni_source;
