/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "kernel/counters_tcx.h"

struct strv;

/* One instance on the BPF file system: BPF_DIR/counters/ID/{map,ingress,egress}. In ID, all but
 * letters, digits and ":_-" is written as %XX, because bpffs refuses dots. The map is pinned first
 * and unpinned last, so a pinned link always counts into the pinned map. */
struct pins {
	char folder[PATH_MAX];
	char map[PATH_MAX];
	char links[TC_SIDE_COUNT][PATH_MAX];
};

/* Only works out the paths. */
int pins_locate(const char *bpf_dir, const char *id, struct pins *ret);
/* Appends the ids that have a folder. */
int pins_list(const char *bpf_dir, struct strv *ids);

/* Returns a descriptor. -ENOENT also for a map of another layout. `ret_id` may be NULL. */
int pins_open_map(const struct pins *pins, uint32_t *ret_id);
/* Gives 0, which no BPF link has, if none is pinned. */
int pins_link_id(const struct pins *pins, enum tc_side side, uint32_t *ret);

/* What is not there counts as removed. */
int pins_remove_link(const struct pins *pins, enum tc_side side);
int pins_remove(const struct pins *pins);
