/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"

/* What the fabric decides about an IPoIB link, whatever was set. No system calls. */

/* The GUID of the port that has this address. 0 also for an address that is not IPoIB's. */
uint64_t ipoib_port_guid(const struct hwaddr *address);
bool ipoib_lacks_port_guid(const struct hwaddr *address);

/* Whether a link of that ARPHRD_* type has come from `set` to `is` by joining its broadcast group.
 * From then on the kernel accepts a higher MTU, and keeps the group's. */
bool ipoib_has_lowered_mtu(uint16_t link_type, uint32_t is, uint32_t set);

/* The broadcast address `was`, in the partition that the link is in now: that of `key` or, if that
 * is 0, of the address `is`. Any other kind of address comes back as it was. */
struct hwaddr ipoib_broadcast_now(const struct hwaddr *was, const struct hwaddr *is, uint16_t key);
