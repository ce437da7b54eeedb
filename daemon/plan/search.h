/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct problem;
struct rules;

enum search_result {
	SEARCH_PLACED,
	SEARCH_IMPOSSIBLE,
	SEARCH_GAVE_UP, /* at its bound; there may be a way */
};

/* Places a set of items, each where the rules like it best, and goes back on earlier choices only
 * when a later item has nowhere to go. Unless all are placed, nothing is changed. */
enum search_result search_place(struct problem *problem, uint64_t ifaces,
				const struct rules *rules);
