/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* A driver for Kubernetes' Dynamic Resource Allocation. NRI still reports the pods. */
extern const struct source_type dra_source;
