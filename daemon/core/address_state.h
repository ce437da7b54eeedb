/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"
#include "ipam/builtin.h"
#include "ipam/space.h"
#include "ipam/space_addresses.h"

struct attachment;

/* What the core knows of the built-in IPAM. */

/* An attach that waits for its addresses. */
struct address_wait {
	const struct lease *lease;
	struct builtin builtin; /* empty if it has asked for particular addresses */
	uint64_t patience_usec; /* until when it waits for another node to give some back */
	LIST_ENTRY(address_wait) link;
};

/* Who draws from a range. */
struct range_users {
	struct strv pools;
	uint32_t *vlans;
	size_t vlan_count;
};

struct address_space {
	struct space *space;
	/* One of each for a range. Those without pools are of attaches from before a reload. */
	struct demand *demands;
	struct range_users *users;
	size_t count;
	uint64_t reclaim_usec;
};

struct address_spaces {
	struct api *api;
	struct address_space *items;
	size_t count;
	LIST_HEAD(, address_wait) waits;
	struct address_record *strays; /* core/stray_addresses.h */
	size_t stray_count;
	uint64_t strays_due_usec;
	uint64_t strays_backoff_usec;
	uint64_t probe_answers;

	bool config_stale;
	uint64_t due_usec; /* 0: now */
	uint64_t table_generation;
};

/* These give NULL if there is none, and accept a core without the built-in IPAM. */
struct address_space *address_spaces_find(const struct address_spaces *own, const char *name);
struct space *address_space_find(const struct core *core, const char *name);

void address_wait_free(struct address_wait **pointer);
/* Whether another node has a Lease for one of its addresses. */
bool address_is_contested(const struct attachment *attachment, struct error *reason);
