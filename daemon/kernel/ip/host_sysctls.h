/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct error;
struct json;
struct link;
struct netlink;
struct nlmsghdr;

/* A host link's own IPv4 and IPv6 sysctls, under conf and neigh, which a move sets to the
 * namespace's defaults. The calling thread must be in the host's namespace. */
struct host_sysctls;

/* All zeroes, or NULL. */
struct host_sysctls *host_sysctls_new(void);
/* Takes those that an RTM_NEWLINK message has. -EBADMSG. */
int host_sysctls_parse(struct nlmsghdr *message, struct host_sysctls *sysctls);
int host_sysctls_read(struct netlink *host, const struct link *link, struct host_sysctls **ret,
		      struct error *error);
/* Writes only what differs. Tries everything, and returns the first error. */
int host_sysctls_restore(struct netlink *host, const struct link *link,
			 const struct host_sysctls *sysctls, struct error *error);
/* -EUCLEAN: the error names the first that differs, with both values. */
int host_sysctls_verify(struct netlink *host, const struct link *link,
			const struct host_sysctls *sysctls, struct error *error);

/* Whether a release would have to turn the link's IPv6 forwarding on. The kernel then drops the
 * routes that advertisements gave any link. */
bool host_sysctls_need_ipv6_forwarding(const struct link *link);

void host_sysctls_to_json(const struct host_sysctls *sysctls, struct json *object);
int host_sysctls_from_json(const struct json *object, struct host_sysctls **ret);
void host_sysctls_free(struct host_sysctls **sysctls);
