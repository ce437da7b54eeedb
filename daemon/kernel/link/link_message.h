/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct ifinfomsg;
struct link;
struct nl_msg;
struct nlmsghdr;

/* Builds and parses the messages about links, without system calls. The parsers trust only that
 * `nlmsg_len` bytes are there, and return -EBADMSG. */

/* A request about one link. NULL without memory. */
struct nl_msg *link_request(uint16_t type, uint16_t flags, int ifindex);
/* An RTM_GETLINK without statistics. `filter` adds RTEXT_FILTER_* flags. */
struct nl_msg *link_query(uint16_t flags, int ifindex, uint32_t filter);

/* The fixed header of an RTM_NEWLINK message, or NULL if it is not one. */
const struct ifinfomsg *link_reply_header(const struct nlmsghdr *message);
int link_parse(const struct nlmsghdr *message, struct link *ret);
