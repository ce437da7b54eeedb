/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "plan/capacity.h"
#include "plan/plan.h"
#include "sources/dra/names.h"

/* The devices set against the prepared claims. Nothing binds a grant of a PF to one VF ahead of
 * the attach, so this is worked out anew each time. Pure: values in, values out. */

/* One for each grant. */
struct promise {
	const struct claim *claim;
	const struct grant *grant;
	struct ledger_device *device; /* that its pod has for it, or that is kept; may be NULL */
	bool held; /* the pod has it */
};

struct ledger_device {
	const struct candidate *candidate;
	const struct device_group *group;
	struct device_names names;
	const struct promise *promise; /* may be NULL */
	const struct ledger_device *next_on_pf; /* in the candidates' order; may be NULL */
};

/* Start from zeroes. The candidates and claims are borrowed. */
struct ledger {
	struct capacity capacity;
	struct ledger_device *devices; /* in the candidates' order */
	size_t device_count;
	const struct ledger_device **first_on_pfs; /* in the order of the capacity's PFs */
	struct promise *promises; /* in the claims' order */
	size_t promise_count;
};

int ledger_add_claim(struct ledger *ledger, const struct claim *claim);
/* After the last claim. */
int ledger_settle(struct ledger *ledger, const struct candidate *candidates, size_t count);
void ledger_clear(struct ledger *ledger);

/* Whether it is the grant's device, or is on the grant's PF. */
bool ledger_device_fits(const struct ledger_device *device, const struct grant *grant);

#define FOR_EACH_ON_PF(device, ledger, pf)                                  \
	for (const struct ledger_device *(device) =                         \
		     (ledger)->first_on_pfs[(pf) - (ledger)->capacity.pfs]; \
	     (device); (device) = (device)->next_on_pf)

static inline bool ledger_device_is_open(const struct ledger_device *device)
{
	return device->candidate->availability == CANDIDATE_FREE ||
	       device->candidate->availability == CANDIDATE_SOON;
}

static inline bool grant_is_shared(const struct grant *grant)
{
	return grant->share_id[0];
}

/* Whether its request has the name of the interface. */
bool grant_is_named(const struct grant *grant, const struct settings *settings);
bool promise_is_for(const struct promise *promise, const struct owner *owner);
