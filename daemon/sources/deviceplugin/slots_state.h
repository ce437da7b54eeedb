/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "core/allocator.h"
#include "kernel/pci/pci_place.h"
#include "sources/deviceplugin/advertisement.h"

struct candidates;
struct core;
struct balance;
struct workload;

/* What the parts of the slots share. */

/* Time for a deleted pod's sandbox to stop. After that, its devices are held outside the books. */
#define KEEP_GONE_USEC (60 * USEC_PER_SEC)

struct slots {
	struct core *core;
	struct allocator allocator;
	struct claim **claims;
	size_t claim_count;
	const struct slots_source *source;
	const char *root; /* above /sys and /proc; "" but in tests */
	struct books books;
	/* When the last call that succeeded began, and the last that failed. 0: there was none. */
	uint64_t listed_usec;
	uint64_t failed_usec;
	struct error failure;
	uint64_t attached_usec;
	struct offers known; /* sources/deviceplugin/known.h */
	uint64_t known_until_usec;
};

/* A workload has one for as long as it is planning. */
struct claim {
	const struct owner *owner;
	uint64_t asked_usec; /* a list must have been asked for since */
	uint64_t deadline_usec;
	bool settled;
	struct error doubt; /* why what it holds is not known; empty if it is */

	struct search *search; /* running, for the places of its other devices */
	bool searched;
	struct pci_place *places;
	size_t place_count;
};

void slots_want_list(const struct slots *slots);
struct claim *slots_claim(const struct slots *slots, const struct owner *owner);

/* A pod's entry in the books. NULL if it has none, or the kubelet has dropped it: its units may be
 * another pod's by now. */
const struct holder *slots_live_holder(const struct slots *slots, const struct owner *owner);

/* Fills the balance with one row for each candidate, in their order. With `foresee`, the devices in
 * pods that the kubelet has dropped count as being released. */
int slots_take_stock(const struct slots *slots, const struct candidates *candidates, bool foresee,
		     struct balance *balance);
