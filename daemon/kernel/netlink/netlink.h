/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct error;
struct nl_msg;
struct nlmsghdr;
struct sock_fprog;

/* A netlink socket inside one network namespace. Calls block: they are for workers. */
struct netlink;

/* A descriptor of -1 means the host. It is borrowed for the life of the socket. */
int netlink_open(int netns_fd, int protocol, struct netlink **ret);
void netlink_free(struct netlink **netlink);
/* Frees its receive buffer until the next call. Accepts NULL. */
void netlink_trim(struct netlink *netlink);
/* The descriptor that it was opened with, for netns_run(). */
int netlink_netns_fd(const struct netlink *netlink);

/* Sends the request and reads to its ACK or the end of its dump. `reply` may be NULL; a negative
 * result from it becomes the call's. Returns the kernel's own errno, with its text and the
 * extended ACK as the error, for the caller to prefix. */
int netlink_call(struct netlink *netlink, struct nl_msg *message,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error);
/* The same for a dump whose header and attributes the kernel is to take as a filter. */
int netlink_call_filtered(struct netlink *netlink, struct nl_msg *message,
			  int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
			  struct error *error);
/* Whether something changed during the last dump, which may then lack an entry or have one twice.
 * That is no failure: on a busy host every dump of some length is interrupted. */
bool netlink_was_interrupted(const struct netlink *netlink);

/* The errno of an NLMSG_ERROR or NLMSG_DONE message, worded as netlink_call() words it. */
int netlink_parse_status(const struct nlmsghdr *message, struct error *error);

/* A queue that stays smaller only means that overflows come sooner. */
#define NETLINK_EVENT_QUEUE_SIZE (8 * 1024 * 1024)

/* Returns a descriptor that never blocks, with the host's events of those RTMGRP_* groups. The
 * filter may be NULL. It loads in network order, while netlink is in host order. */
int netlink_listen(uint32_t groups, const struct sock_fprog *filter);
int netlink_grow_queue(int fd, int size);
