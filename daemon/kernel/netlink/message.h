/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <netlink/attr.h>
#include <netlink/msg.h>

#include "kernel/netlink/netlink.h"

struct hwaddr;
struct ip;

/* Building a request. A message that is full is freed and becomes NULL, as is one for which there
 * was no memory. Each call accepts that, so only netlink_send() has to check. */

struct nl_msg *netlink_message(uint16_t type, uint16_t flags, const void *header, size_t size);
void netlink_message_free(struct nl_msg **message);
void netlink_put(struct nl_msg **message, int type, const void *value, size_t size);
void netlink_put_u32(struct nl_msg **message, int type, uint32_t value);
void netlink_put_text(struct nl_msg **message, int type, const char *text);
/* These leave out a value that is 0 or none. */
void netlink_put_nonzero(struct nl_msg **message, int type, uint32_t value);
void netlink_put_ip(struct nl_msg **message, int type, const struct ip *ip);
struct nlattr *netlink_nest_start(struct nl_msg **message, int type);
void netlink_nest_end(struct nl_msg **message, struct nlattr *nest);

/* netlink_call(), which also frees the message. */
int netlink_send(struct netlink *netlink, struct nl_msg *message,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error);

/* Reading a reply. An absent attribute is NULL, and leaves the output alone. False: it has the
 * wrong size. */

bool netlink_get(const struct nlattr *attribute, void *value, size_t size);
bool netlink_get_text(const struct nlattr *attribute, char *text, size_t size);
bool netlink_get_ip(const struct nlattr *attribute, uint8_t family, struct ip *ip);
bool netlink_get_hwaddr(const struct nlattr *attribute, struct hwaddr *hwaddr);
/* An attribute inside another, or NULL. */
const struct nlattr *netlink_nested(const struct nlattr *nest, int type);
