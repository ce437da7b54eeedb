/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "kernel/bpf/counters_tc.h"

struct strv;

enum pinned_map {
	PINNED_TOTALS,
	PINNED_DETAILS,
	PINNED_MAP_COUNT,
};

/* Says which programs were last put on the link. The kernel's own tag of a program is known only
 * after loading it, which is what this spares. */
struct stamp {
	uint64_t object_hash;
	bool packet_sizes;
	uint32_t program_ids[TC_SIDE_COUNT];
};

/* One instance on the BPF file system: BPF_DIR/counters/ID/{map,details,ingress,egress,stamp}. In
 * ID, all but letters, digits and ":_-" is written as %XX, because bpffs refuses dots. The maps are
 * pinned first and unpinned last, so a pinned link always counts into the pinned totals. The stamp
 * is a symbolic link, which is the only text that bpffs holds. */
struct pins {
	char folder[PATH_MAX];
	char maps[PINNED_MAP_COUNT][PATH_MAX];
	char stamp[PATH_MAX];
	char links[TC_SIDE_COUNT][PATH_MAX];
};

/* Only works out the paths. */
int pins_locate(const char *bpf_dir, const char *id, struct pins *ret);
/* Appends the ids that have a folder. */
int pins_list(const char *bpf_dir, struct strv *ids);

/* Returns a descriptor. -ENOENT also for a map of another layout. `ret_id` may be NULL. */
int pins_open_map(const struct pins *pins, enum pinned_map map, uint32_t *ret_id);
/* Gives 0, which no BPF link has, if none is pinned. */
int pins_link_id(const struct pins *pins, enum tc_side side, uint32_t *ret);

int pins_read_stamp(const struct pins *pins, struct stamp *ret);
int pins_write_stamp(const struct pins *pins, const struct stamp *stamp);

/* What is not there counts as removed. */
int pins_remove_link(const struct pins *pins, enum tc_side side);
int pins_remove(const struct pins *pins);
