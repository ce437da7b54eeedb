/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "model/hardware.h"

struct nl_msg;
struct nlmsghdr;

/* Builds and parses the messages of RDMA netlink, without system calls. The parsers trust only that
 * `nlmsg_len` bytes are there, and return -EBADMSG. */

#define RDMA_NAME_SIZE 64
#define RDMA_COUNTER_NAME_SIZE 64

enum rdma_node {
	RDMA_NODE_UVERBS,
	RDMA_NODE_UMAD,
	RDMA_NODE_CM,
	RDMA_NODE_COUNT,
};

/* One port of an RDMA device. */
struct rdma_device {
	char name[RDMA_NAME_SIZE]; /* printable and without '/', which become '?'; empty: none */
	uint32_t index; /* the kernel's; it outlasts a move */
	uint32_t port; /* from 1 */
	uint32_t port_count;
	uint64_t node_guid;
	char pci[PCI_ADDRESS_SIZE]; /* empty for Soft-RoCE, and outside the host */
	int ifindex; /* the port's link, if that is in the same namespace; else 0 */
	struct device_node nodes[RDMA_NODE_COUNT]; /* any of them may be absent */
};

struct rdma_counter {
	char name[RDMA_COUNTER_NAME_SIZE]; /* the kernel's, so any text */
	uint64_t value;
};

struct rdma_counters {
	struct rdma_counter *items;
	size_t count;
};

/* RESET, INIT, RTR, RTS, SQD, SQE and ERR, as the kernel numbers them. */
#define RDMA_QP_STATES 7

/* What one thread has made on a device, on all of its ports. */
struct rdma_user {
	pid_t pid; /* a thread's id, which may have ended; 0: the kernel, or another pid namespace
		    */
	uint32_t queue_pairs;
	uint32_t memory_regions;
	uint32_t queue_pairs_in[RDMA_QP_STATES];
	uint64_t registered_bytes;
};

struct rdma_users {
	struct rdma_user *items;
	size_t count;
};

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
