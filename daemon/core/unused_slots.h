/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct core;
struct json;
struct pool;

/* Slots that pods hold and have no device for. The devices that are kept for them are still `free`,
 * though no other pod can be scheduled onto them. Good until the loop turns. */
struct unused_slots {
	struct unused_slot {
		const char *pod; /* "NAMESPACE/NAME"; there once for each pool */
		const struct pool *pool;
		size_t count;
	} * items;
	size_t count;
	bool known; /* false: nothing allocates slots */
};

/* Fills a zeroed list, which is the caller's to clear in any case. */
int unused_slots_list(const struct core *core, struct unused_slots *unused);
void unused_slots_clear(struct unused_slots *unused);
size_t unused_slots_in_pool(const struct unused_slots *unused, const struct pool *pool);
void unused_slots_to_json(const struct unused_slots *unused, struct json *status);
