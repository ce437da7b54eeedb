/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* What vfplug-hook reports, through the control socket. */
extern const struct source_type oci_source;
