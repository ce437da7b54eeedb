/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <linux/bpf.h>
#include <stdint.h>

struct map_layout {
	enum bpf_map_type type;
	uint32_t key_size;
	uint32_t value_size;
	uint32_t max_entries; /* 0: any */
};

/* Returns a descriptor. -ENOENT also for a map of another layout. `ret_id` may be NULL. */
int pinned_map_open(const char *path, const struct map_layout *wanted, uint32_t *ret_id);
