/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct candidate;
struct error;

/* The devices of one PF that can still be handed out. A device that is no VF is its own PF. */
struct shelf {
	const struct candidate **next; /* the free ones first, each kind in the candidates' order */
	size_t left;
	size_t free; /* of those left */
	size_t taken; /* by others, and by the plan so far */
	size_t group_use; /* by the group that is being placed */
};

/* One pool's candidates, by PF. */
struct stock {
	const char *pool;
	const struct candidate **members;
	size_t member_count;
	struct shelf *shelves;
	size_t shelf_count;
};

/* Borrows the name and the candidates. */
int stock_gather(const char *pool, const struct candidate *candidates, size_t count,
		 struct stock *ret);
/* Puts back all that was taken from the shelves. */
void stock_refill(struct stock *stock);
const struct candidate *shelf_take(struct shelf *shelf);
/* Appends to the error's message who holds the pool's devices, and which are unavailable. */
void stock_describe(const struct stock *stock, struct error *error);
void stock_clear(struct stock *stock);
