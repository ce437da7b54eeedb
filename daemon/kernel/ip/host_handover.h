/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct addressing;
struct error;
struct link;
struct netlink;

/* A host link's addresses and routes as a workload is to have them. The main table and those that
 * rules give the link's own traffic become one, which source routing then serves in the same way.
 * Nothing link-local is a destination. Appends; clear it after a failure too. */
int host_handover_read(struct netlink *host, const struct link *link, struct addressing *addressing,
		       struct error *error);
