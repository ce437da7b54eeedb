/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct device_node;
struct nl_msg;
struct nlmsghdr;
struct rdma_counters;
struct rdma_device;
struct rdma_users;

/* Builds and parses the messages of RDMA netlink, without system calls. The parsers trust only that
 * `nlmsg_len` bytes are there, and return -EBADMSG. */

/* The command is an RDMA_NLDEV_CMD_*. These are NULL without memory. */
struct nl_msg *rdma_request(int command, uint16_t flags);
struct nl_msg *rdma_device_request(int command, uint16_t flags, uint32_t index);

int rdma_parse_exclusive(const struct nlmsghdr *message, bool *ret);
/* Gives the name, index, node_guid and port_count, and zeroes the rest. `ret_mads` says whether
 * its protocol has management datagrams. */
int rdma_parse_device(const struct nlmsghdr *message, struct rdma_device *ret, bool *ret_mads);
/* Sets only the port and its ifindex. */
int rdma_parse_port(const struct nlmsghdr *message, struct rdma_device *device);
int rdma_parse_node(const struct nlmsghdr *message, struct device_node *ret);

/* These add to what is there, also when they fail. */
int rdma_parse_counters(const struct nlmsghdr *message, struct rdma_counters *counters);
/* A part of the list of queue pairs or of memory regions. */
int rdma_parse_users(const struct nlmsghdr *message, struct rdma_users *users);
