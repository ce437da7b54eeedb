/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct core;

/* Addresses of the built-in IPAM whose lease is lost or damaged. They stay taken until their device
 * is accounted for, or their namespace has ended. */

/* After the leases have been recovered. */
int stray_addresses_load(struct core *core);
void stray_addresses_advance(struct core *core);
