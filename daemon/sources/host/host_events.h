/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* Passes on the kernel's and udev's word that devices, routes or mounts have changed. */
extern const struct source_type host_source;
