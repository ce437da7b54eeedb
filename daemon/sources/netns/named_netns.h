/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* The named namespaces that the config asks for. Their paths tell the core when they are gone. */
extern const struct source_type netns_source;
