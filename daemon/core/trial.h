/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/config.h"

struct candidates;
struct core;
struct error;
struct json;
struct lease;
struct lease_op;
struct plan;
struct workload;

/* A trial is a workload that asks for one free device by name, with settings of its own. To
 * everyone else that device is one that will soon be free, and whoever reserves it ends the trial.
 * A restart ends it too. */

#define TRIAL_POLICY "selftest"

struct trial {
	unsigned holders;
	struct policy policy;
	struct interface interface;
	char device[DEVICE_ID_SIZE];

	bool reserved; /* it has got its device */
	char *rebind_cause; /* what its release could not restore without a rebind */
	struct json *calls; /* kernel/netlink/tape.h: an array for each job. NULL: not recorded. */
};

/* With empty settings, and one holder. NULL without memory. */
struct trial *trial_new(const char *pool, const char *device);
/* These two accept NULL. The last holder frees it. */
struct trial *trial_hold(struct trial *trial);
void trial_drop(struct trial **trial);
/* Takes what an attach or release has found out. */
void trial_note(struct trial *trial, struct lease_op *op);

/* trial_plan.c */

/* Appends the "id" and "pool" of each device that a trial could get, and as its "card" the PF or
 * HCA that it is part of. */
int trial_list_devices(const struct core *core, struct json *devices);

/* The rest is for the core. */

/* In place of request_match(). */
int trial_plan(struct workload *workload, struct plan *ret, struct error *error);
/* Withholds every candidate but its device. -ENOSPC: that is not free. */
int trial_narrow(const struct workload *workload, struct candidates *candidates,
		 struct error *error);
/* Ends the trials that have the lease's device, or bandwidth that it may need. */
void trials_yield(struct core *core, const struct lease *lease);
