/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct error;

/* eBPF traffic counters. Each device has an instance of its own, pinned under the BPF directory by
 * the device's id, so it keeps counting while the daemon is down. Safe from several workers at
 * once, each with its own device. */

struct traffic {
	uint64_t receive_bytes;
	uint64_t receive_packets;
	uint64_t transmit_bytes;
	uint64_t transmit_packets;
};

/* Makes the directory. Fails, with what to do about it, if it is not on a BPF file system. */
int counters_prepare(const char *bpf_dir, struct error *error);

/* Makes sure that the device's programs are on this link, in this namespace (-1: the host), as tcx
 * links. Cheap when they are. On a new link, as after a rebind, the totals carry on.
 * -EOPNOTSUPP: the kernel has no tcx. */
int counters_attach(const char *bpf_dir, const char *id, int netns_fd, int ifindex,
		    struct error *error);
/* The same as clsact filters, which a namespace move drops. */
int counters_attach_clsact(const char *bpf_dir, const char *id, int netns_fd, int ifindex,
			   struct error *error);
/* Detaches and unpins the instance. One that is not there counts as removed. */
int counters_remove(const char *bpf_dir, const char *id);
/* Removes every instance but those of the ids. */
struct strv;
int counters_retain(const char *bpf_dir, const struct strv *ids);

/* These two do not block. The descriptor is the caller's. -ENOENT: the device has no instance. */
int counters_open(const char *bpf_dir, const char *id);
/* Totals since the instance was made. */
int counters_read(int fd, struct traffic *ret);
