/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct addressing;
struct error;
struct labels;
struct netlink;

/* Addresses, routes, rules and sysctls of a link inside a workload. Each call can be repeated. */

/* `sysctls` as in struct settings. */
int pod_sysctls_apply(struct netlink *netlink, const char *link_name, const struct labels *sysctls,
		      struct error *error);

/* The addresses are usable on return: IPv6 is enabled on the link if needed, and skips DAD. */
int pod_addresses_add(struct netlink *netlink, int ifindex, const struct addressing *addressing,
		      struct error *error);
/* Removes every address of the link, whoever added it. */
int pod_addresses_flush(struct netlink *netlink, int ifindex, struct error *error);

/* With a table of 0, the routes go into the main table. With another, that table gets the routes
 * and each address's subnet (and its gateway as the default), and each address a source rule. */
int pod_routes_add(struct netlink *netlink, int ifindex, const struct addressing *addressing,
		   uint32_t table, struct error *error);
/* Removes the source rules to that table, which would outlive the link. */
int pod_rules_remove(struct netlink *netlink, uint32_t table, struct error *error);

/* Sends a gratuitous ARP or an unsolicited NA for each address. -ENOLINK: no carrier yet. */
int pod_announce(struct netlink *netlink, int ifindex, const struct addressing *addressing,
		 struct error *error);
