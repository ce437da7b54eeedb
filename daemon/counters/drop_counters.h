/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"
#include "kernel/bpf/drops.h"
#include "kernel/bpf/drops_reasons.h"

struct attachment;

/* Keeps an account of drops for each attachment that has a link. */

struct counting {
	struct drops *drops; /* NULL: not loaded yet, or the kernel cannot */
	struct reasons reasons;
	bool loading;
	uint64_t modules_checked_tick;
};

/* Loads the program on a worker. */
void counting_drops_start(struct core *core);
void counting_drops_stop(struct core *core);
/* Learns the reasons of a module that has been loaded since. */
void counting_drops_advance(struct core *core);

void counting_drops_watch(const struct attachment *attachment);
void counting_drops_forget(const struct attachment *attachment);
uint64_t counting_drops_account(const struct lease *lease);
