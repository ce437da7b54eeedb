/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/strv.h"
#include "model/hardware.h"

struct error;

/* What the operator has closed to new workloads: cordons.json in the state directory. */

#define CORDONS_VERSION 1

enum cordon_kind {
	CORDON_POOL,
	CORDON_PF,
	CORDON_DEVICE,
	CORDON_KIND_COUNT,
};

struct cordons {
	struct strv pools;
	struct strv pfs; /* PCI addresses */
	struct strv devices;
	/* The devices that have been in a cordoned pool since it was cordoned, by id. */
	struct cordon_member {
		char id[DEVICE_ID_SIZE];
		char *pool;
	} * members;
	size_t member_count;
};

/* "pool", "pf" or "device". */
const char *cordon_kind_name(enum cordon_kind kind);
const struct strv *cordons_of(const struct cordons *cordons, enum cordon_kind kind);

/* No file is no cordons. Sets a damaged file aside, and fails with -EBADMSG. */
int cordons_load(const char *state_dir, struct cordons *ret, struct error *error);
int cordons_save(const char *state_dir, const struct cordons *cordons, struct error *error);
/* Into zeroes, which are to be cleared after a failure too. */
int cordons_copy(const struct cordons *cordons, struct cordons *copy);
/* NULL if the device is none. */
struct cordon_member *cordons_find_member(const struct cordons *cordons, const char *id);
int cordons_add_member(struct cordons *cordons, const char *id, const char *pool);
void cordons_remove_member(struct cordons *cordons, size_t index);
void cordons_clear(struct cordons *cordons);
