/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/lease_op_state.h"

/* Where the link must be for an undo to apply. */
enum undo_place {
	UNDO_ANYWHERE, /* also when the device is gone */
	UNDO_AWAY,
	UNDO_ON_HOST,
};

/* An undo does not know how far the attach came, or what the workload did since: it brings its part
 * to the baseline from any state. Any function may be NULL. */
struct step {
	const char *name;
	/* Reads its part of the baseline, before any step is applied. */
	int (*save)(const struct lease_op *op, struct baseline *baseline, struct error *error);
	int (*apply)(struct lease_op *op, struct error *error);
	int (*undo)(struct lease_op *op, struct error *error);
	/* Reads that part back, after the last undo and in their order. -EUCLEAN: it differs. */
	int (*verify)(struct lease_op *op, struct error *error);
	enum undo_place undo_place;
};

extern const struct step step_record, step_mark, step_host_addresses, step_names, step_attributes,
	step_programs, step_vfio, step_guid, step_vf, step_mac, step_rdma_return, step_move,
	step_macvlan, step_rdma, step_counters, step_bond, step_vrf, step_tuning, step_sysctls,
	step_up, step_interrupts, step_ipam, step_addresses, step_routes, step_announce, step_verbs,
	step_commit;

/* A kind names the groups that it has, so a new step reaches every kind that it suits. */
enum step_group {
	STEPS_ALWAYS = 1 << 0,
	STEPS_OWN_LINK = 1 << 1, /* moving the device's link, and restoring it on the host */
	STEPS_FUNCTION = 1 << 2, /* the MAC, and what a VF's PF keeps */
	STEPS_INTERFACE = 1 << 3, /* setting up a link that is in the workload */
	STEPS_VERBS = 1 << 4,
};

struct listed_step {
	const struct step *step;
	unsigned group; /* 0: it is one kind's own step */
};

/* The steps in the order of an attach, ending in NULL. */
extern const struct listed_step steps[];
extern const size_t step_count;

/* The last of a release: takes the marker off and removes the lease. */
int record_close(struct lease_op *op, struct error *error);

/* Takes the RDMA device of the link that `info` has into the lease. */
int rdma_record(struct lease_op *op, struct error *error);
/* Looks for it once, and updates the lease. -ENXIO: it is not there, or not yet. */
int rdma_find(struct lease_op *op, bool in_pod, struct error *error);
/* Brings an attached lease up to date with it. */
int rdma_check(struct lease_op *op, struct error *error);

/* Adds the static neighbours, which a link loses when it goes down or changes its MAC. */
int neighbours_add(struct lease_op *op, struct error *error);

/* The part of a check that is for a leg in its place. */
void bond_follow_up(struct lease_op *op);

/* The VF, by what locate_on_host() last saw. */
struct vf lease_op_vf(const struct lease_op *op);
/* Returns a descriptor that keeps other changes off the PF until it is closed. Any other name has a
 * lock of its own. */
int pf_lock(const struct paths *paths, const char *pf_pci, struct error *error);

/* Whether the plugin's lease is tied to the link, and so must be taken anew for a new one. */
bool ipam_follows_link(const struct lease *lease);
