/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "counters/hw_totals.h"
#include "counters/sampler.h"

struct core;
struct lease;

/* Follows the core's leases, has their hardware read, and credits each reading to them. */
struct accounts;

struct account {
	struct ledger ledger;
	struct probe *pf; /* NULL: it is no VF */
	struct probe *rdma; /* NULL: it has no RDMA */
	uint32_t vf_index;
	uint64_t netns_inode;
	uint64_t since_usec; /* a read that began earlier may have seen another workload's time */
};

int accounts_new(struct loop *loop, const struct core *core, const struct sampler_timing *timing,
		 struct accounts **ret);
/* Leaves the ledgers' files. */
void accounts_free(struct accounts **accounts);
/* After any change to the core. */
void accounts_follow(struct accounts *accounts);
void accounts_note_scrape(struct accounts *accounts);

/* NULL if it has nothing that is read. */
const struct account *accounts_of_lease(const struct accounts *accounts, const struct lease *lease);
/* NULL unless the PF, by its PCI address, or the HCA, by its id, has a fresh reading. */
const struct probe *accounts_fresh_probe(const struct accounts *accounts, enum probe_kind kind,
					 const char *id);
/* Whether the probe, which may be NULL, has a fresh reading from the account's own time. */
bool accounts_is_fresh(const struct accounts *accounts, const struct account *account,
		       const struct probe *probe);
bool accounts_is_failing(const struct accounts *accounts, const struct account *account);
/* Whether that PF's driver has been seen to keep the counter. One that does not reports zero. */
bool accounts_pf_counts(const struct probe *pf, enum vf_counter counter);
