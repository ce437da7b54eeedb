/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* Which of the host's events are worth a scan. The other links, such as the veths of the pod
 * network, come into the inventory with the scans that happen anyway. */

/* Whether what the host does with the device's link matters. */
bool event_filter_follows(const struct device *device);
