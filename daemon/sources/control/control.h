/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* The server on control.sock, and the workloads of `vfplugctl attach`. */
extern const struct source_type control_source;
