/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;
struct paths;

/* For a device whose lease is lost, and with it the baseline. These block. */

/* Whether a process or a mount still shows the namespace. When in doubt, it does. */
bool reset_namespace_lives(uint64_t netns_cookie);

/* Brings the device to its driver's defaults: a VF's settings are cleared and a PCI device is
 * rebound. Any other link is taken as it is. -EBUSY: the workload still has it. */
int reset_device(const struct paths *paths, const char *id, uint64_t netns_cookie,
		 struct error *error);
