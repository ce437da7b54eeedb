/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The loaded program and its pins: BPF_DIR/drops/{links,counts,turn,program-GENERATION}. */

enum drops_map {
	DROPS_LINKS,
	DROPS_COUNTS,
	DROPS_TURN,
	DROPS_MAP_COUNT,
};

struct drops {
	char *folder;
	int map_fds[DROPS_MAP_COUNT];
	int link_fd;
	uint64_t generation;
	bool pinned;
};

int drops_pin(struct drops *drops);
int drops_unpin(struct drops *drops);
