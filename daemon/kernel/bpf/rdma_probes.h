/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "rdma_map.h"

/* The programs on the RDMA core. A probe is those that some series need, and is attached whole or
 * not at all. It holds its kernel module, and lives by its pins in BPF_DIR/rdma. */

enum rdma_probe {
	RDMA_PROBE_REGISTRATIONS,
	RDMA_PROBE_MEMLOCK,
	RDMA_PROBE_RDMA_MAX,
	RDMA_PROBE_OBJECT_EVENTS,
	RDMA_PROBE_DEVICE_EVENTS,
	RDMA_PROBE_CONNECTIONS,
	RDMA_PROBE_COUNT,
};

/* A set of probes has one bit for each. */
#define RDMA_PROBE(name) (1U << RDMA_PROBE_##name)
#define RDMA_PROBES_ALL ((1U << RDMA_PROBE_COUNT) - 1)

/* Such as "memory registrations". */
const char *rdma_probe_subject(enum rdma_probe probe);
/* A number for this time that its module is loaded, or 0 if it is not. Does not block. */
uint64_t rdma_probe_module(enum rdma_probe probe);

struct rdma_probes {
	unsigned attached;
	uint64_t modules[RDMA_PROBE_COUNT]; /* as before the try */
	struct error reasons[RDMA_PROBE_COUNT]; /* of those that are not attached */
};

/* For workers. Attaches the probes that are not pinned from this build, and keeps the counts. With
 * a NULL directory it only tries, and leaves nothing. */
void rdma_probes_attach(const char *bpf_dir, struct rdma_probes *ret);

/* The calls below do not block. */

/* The kernel detaches the programs, and lets go of the modules, a moment later. */
int rdma_probes_remove(const char *bpf_dir);

/* Returns the descriptor of the pinned counts, for the calls below. */
int rdma_accounts_open(const char *bpf_dir);
/* One that is there already keeps its counts. */
int rdma_account_add(int fd, const struct rdma_account *account);
int rdma_account_remove(int fd, const struct rdma_account *account);
int rdma_account_read(int fd, const struct rdma_account *account, struct rdma_counts *ret);
/* Gives the first for NULL, and false after the last. */
bool rdma_account_next(int fd, const struct rdma_account *account, struct rdma_account *ret);
