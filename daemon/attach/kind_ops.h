/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/steps.h"

enum check_result {
	CHECK_IN_PLACE,
	CHECK_ON_HOST, /* where it can be given to its workload again */
};

/* What differs between the kinds of model/kinds.h. */
struct kind_ops {
	unsigned steps; /* the groups of steps[] that it has */
	const struct step *own_step; /* a row that is in no group, or NULL */
	/* Why a free device cannot be leased, or NULL. `settling`: its link may be yet to come. */
	const char *(*unavailable)(const struct device_info *info, bool settling);
	/* Fills `info` before an attach. -ENODEV or -EBUSY: another device may do. */
	int (*find)(struct lease_op *op, struct error *error);
	/* With KIND_HAS_LINK, whether a link is the lease's. -1: no. 1: yes. 0: only if it has the
	 * lease's marker or ifindex. */
	int (*likeness)(const struct lease *lease, const struct link *link, bool in_pod);
	/* Gets hold of the device for a release, wherever it has got to, and sets `at`. Sets
	 * `gone`, and succeeds, if there is no such device any more. NULL: there is nothing to take
	 * back. */
	int (*locate)(struct lease_op *op, struct error *error);
	/* Returns an enum check_result, or an error in words for the workload's status. */
	int (*check)(struct lease_op *op, struct error *error);
};

#define KIND_OPS_DECLARATION(constant, name, ...) extern const struct kind_ops name##_ops;
KINDS(KIND_OPS_DECLARATION)

extern const struct kind_ops *const kind_ops[];

bool lease_has_step(const struct lease *lease, const struct listed_step *listed);
