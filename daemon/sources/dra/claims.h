/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "api/api.h"
#include "core/allocator.h"
#include "core/view.h"
#include "sources/dra/ledger.h"

/* The claims that the kubelet has had prepared: in memory, in their files and in the API. */

extern const struct api_resource api_claims;

struct prepared {
	struct claim claim;
	struct claims *claims;
	char pod_title[KUBE_LABEL_SIZE + KUBE_NAME_SIZE];

	/* claim_status.c */
	struct api_call *call;
	uint32_t status_hash; /* of what is written, or being written */
	uint64_t check_usec; /* when to ask whether it still stands, if its pod is not here */
	uint64_t hold_usec;
	unsigned failures;
};

struct claims {
	/* The caller sets these four, and zeroes the rest. */
	struct core *core;
	struct api *api;
	void (*changed)(void *userdata);
	void *userdata;

	struct prepared **items; /* oldest first */
	size_t count;
	uint64_t logged_usec;
};

int claims_load(struct claims *claims, struct error *error);
void claims_close(struct claims *claims);

struct prepared *claims_find(const struct claims *claims, const char *uid);
/* Stores it, in place of one with its UID, and leaves it empty. A failure changes nothing. */
int claims_put(struct claims *claims, struct claim *claim, struct error *error);
/* An unknown one is no error. */
int claims_remove(struct claims *claims, const char *uid, struct error *error);

/* The sandbox of its pod, if that has or is to get devices. */
bool claims_find_workload(const struct claims *claims, const struct claim *claim,
			  struct workload_view *ret);
/* Fills a zeroed ledger; clear it after a failure too. */
int claims_settle(const struct claims *claims, const struct candidates *candidates,
		  struct ledger *ledger);

/* claim_status.c: writes what has changed in the claims' status, and drops those that the cluster
 * has forgotten without a word from the kubelet. Call it every second, with a ledger from
 * claims_settle(). */
void claims_advance(struct claims *claims, const struct ledger *ledger);
