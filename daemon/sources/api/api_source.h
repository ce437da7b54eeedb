/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/source.h"

/* Shows the API client's state in the status and the metrics. */
extern const struct source_type api_source;
