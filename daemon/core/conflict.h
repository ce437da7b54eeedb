/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct attachment;
struct error;

/* Finds, when devices are reserved, what the planner cannot: a static address that IPAM has given
 * to another workload of the pool or the network. -EADDRINUSE: the error names that one. */
int conflict_check_addresses(const struct attachment *attachment, struct error *error);

/* The release that a reserved attachment has to wait for, or NULL: that of its device, of one that
 * has the MAC or address which it asks for, or of one that has bandwidth which it needs. */
const struct attachment *conflict_of(const struct attachment *attachment);
