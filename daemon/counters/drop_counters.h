/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "kernel/bpf/drops.h"
#include "kernel/bpf/drops_reasons.h"

struct core;
struct lease;

/* Counts the drops of each lease that has a link. Start from zeroes. */
struct drop_counters {
	struct core *core;
	struct drops *program; /* NULL: not loaded yet, or the kernel cannot */
	struct reasons reasons;
	bool loading;
	uint64_t modules_due_usec;
};

/* Loads the program on a worker. */
void drop_counters_start(struct drop_counters *drops, struct core *core);
void drop_counters_clear(struct drop_counters *drops);
/* Learns the reasons of a module that has been loaded since. */
void drop_counters_advance(struct drop_counters *drops);

void drop_counters_watch(const struct drop_counters *drops, const struct lease *lease);
void drop_counters_forget(const struct drop_counters *drops, const struct lease *lease);
/* The number that the program knows the lease by. */
uint64_t drop_counters_account(const struct lease *lease);
