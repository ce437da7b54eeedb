/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* The scratch namespaces of `vfplugctl selftest`, through the control socket. */
extern const struct source_type selftest_source;
