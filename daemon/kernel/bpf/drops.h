/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

struct error;
struct reasons;

/* Counts the kernel's drops by reason, with one program for the node. Each link that is watched has
 * an account: a number of the caller's that is never used again. The program is pinned while any
 * link is watched, and otherwise ends with the process. */
struct drops;

struct drop_count {
	uint64_t account;
	uint32_t reason;
	uint64_t count;
};

/* By account, and then by reason. Start from zeroes. */
struct drop_counts {
	struct drop_count *items;
	size_t count;
};

/* For workers. Takes over from a pinned program, with its accounts and without a gap. */
int drops_new(const char *bpf_dir, const struct reasons *reasons, struct drops **ret,
	      struct error *error);
/* Leaves what is pinned. */
void drops_free(struct drops **drops);
/* Unpins whatever an earlier process left. */
int drops_remove(const char *bpf_dir);

/* The calls below do not block. */

/* The account moves to this link, if it had another. */
int drops_watch(struct drops *drops, uint64_t account, uint64_t netns_cookie, uint32_t ifindex);
/* After drops_watch(): the account has this link too, until it moves. */
int drops_watch_too(struct drops *drops, uint64_t account, uint64_t netns_cookie, uint32_t ifindex);
int drops_forget(struct drops *drops, uint64_t account);
/* Forgets every other account. Sorts the array. */
int drops_retain(struct drops *drops, uint64_t *accounts, size_t count);

/* Every count above zero, in one system call for each thousand. */
int drops_read(const struct drops *drops, struct drop_counts *ret);
/* The index of the account's first count, or of the first after where it would be. */
size_t drop_counts_find(const struct drop_counts *counts, uint64_t account);
DEFINE_LIST_CLEAR(drop_counts)
