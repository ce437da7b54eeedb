/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct addressing;
struct error;
struct netlink;
struct settings;

/* Addresses and sysctls of a link inside a workload. Each call can be repeated. */

/* Sets those that addresses and source routing call for, and then the policy's own. */
int pod_sysctls_apply(struct netlink *netlink, const struct settings *settings,
		      struct error *error);

/* The addresses are usable on return: IPv6 is enabled on the link if needed, and skips DAD. */
int pod_addresses_add(struct netlink *netlink, int ifindex, const struct addressing *addressing,
		      struct error *error);
/* Removes every address of the link, whoever added it. */
int pod_addresses_flush(struct netlink *netlink, int ifindex, struct error *error);

/* Sends a gratuitous ARP or an unsolicited NA for each address. -ENOLINK: no carrier yet. */
int pod_announce(struct netlink *netlink, int ifindex, const struct addressing *addressing,
		 struct error *error);
