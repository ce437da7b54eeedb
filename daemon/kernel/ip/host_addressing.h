/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;
struct json;
struct netlink;

/* The addresses, routes and permanent neighbours that a link has on the host, which a move drops.
 * What the kernel makes by itself (link-local and autoconfigured addresses, prefix routes) is not
 * part of it. */
struct host_addressing;

int host_addressing_read(struct netlink *netlink, int ifindex, struct host_addressing **ret,
			 struct error *error);
/* For just before a move. If the link leaves with an IPv4 address or route, the kernel walks all
 * of the host's routes to find the link's. */
void host_addressing_withdraw(struct netlink *netlink, int ifindex,
			      const struct host_addressing *addressing);
/* Adds what is missing. Tries everything, and returns the first error. */
int host_addressing_restore(struct netlink *netlink, int ifindex,
			    const struct host_addressing *addressing, struct error *error);
/* Only the neighbours, for the link wherever it is. */
int host_addressing_add_neighbours(struct netlink *netlink, int ifindex,
				   const struct host_addressing *addressing, struct error *error);
/* -EUCLEAN: the error names the first that is missing. */
int host_addressing_verify(struct netlink *netlink, int ifindex,
			   const struct host_addressing *addressing, struct error *error);

void host_addressing_to_json(const struct host_addressing *addressing, struct json *object);
int host_addressing_from_json(const struct json *object, struct host_addressing **ret);
void host_addressing_free(struct host_addressing **addressing);
