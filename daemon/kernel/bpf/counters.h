/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct counters_details;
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

struct counters_request {
	const char *bpf_dir;
	const char *id;
	int netns_fd; /* -1: the host */
	int ifindex;
	bool packet_sizes;
};

/* Makes the directory. Fails, with what to do about it, if it is not on a BPF file system. */
int counters_prepare(const char *bpf_dir, struct error *error);

/* Makes sure that this build's programs are on the link, as tcx links. Cheap when they are. Those
 * of another build or option are replaced without a gap. On a new link, as after a rebind, the
 * totals carry on. -EOPNOTSUPP: the kernel has no tcx. */
int counters_attach(const struct counters_request *request, struct error *error);
/* The same as clsact filters, which a namespace move drops. */
int counters_attach_clsact(const struct counters_request *request, struct error *error);
/* Either of those, but only if the device's programs are on that link already. -ENOLINK if not. */
int counters_update(const struct counters_request *request, struct error *error);
/* Whether counters_update() has nothing to do. Does not block. */
bool counters_are_current(const char *bpf_dir, const char *id, bool packet_sizes);
/* Detaches and unpins the instance. One that is not there counts as removed. */
int counters_remove(const char *bpf_dir, const char *id);
/* Removes every instance but those of the ids. */
struct strv;
int counters_retain(const char *bpf_dir, const struct strv *ids);

/* counters_read.c. Only counters_are_detached() blocks. */

/* An open instance, which takes one descriptor. */
struct counters {
	int totals_fd;
	uint32_t details_id; /* 0: its programs are from a release that has none */
	uint32_t program_ids[2]; /* as last put on the link; 0: not known */
};

#define COUNTERS_NONE ((struct counters){ .totals_fd = -1 })

/* -ENOENT: the device has no instance. */
int counters_open(const char *bpf_dir, const char *id, struct counters *ret);
void counters_close(struct counters *counters);
/* Whether a program has left the link since counters_open(), with its pin or its filter. */
bool counters_have_stopped(const struct counters *counters);
/* Whether a tcx link was detached and lives on, with its program. It takes the RTNL lock, as
 * does any question to such a link, even for its id. */
bool counters_are_detached(const char *bpf_dir, const char *id);
/* Totals since the instance was made. */
int counters_read(const struct counters *counters, struct traffic *ret);
/* Since counters_clear_details(). -ENOENT: there are none. */
int counters_read_details(const struct counters *counters, struct counters_details *ret);
/* Only while the link is down. */
int counters_clear_details(const struct counters *counters);
