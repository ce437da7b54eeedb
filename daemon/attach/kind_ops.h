/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/steps.h"

/* What differs between the kinds of model/kinds.h. */
struct kind_ops {
	unsigned steps; /* the groups of steps[] that it has */
	const struct step *own_step; /* a row that is in no group, or NULL */
	/* Why a free device cannot be leased, or NULL. `settling`: its link may be yet to come. */
	const char *(*unavailable)(const struct device_info *info, bool settling);
};

#define KIND_OPS_DECLARATION(constant, name, ...) extern const struct kind_ops name##_ops;
KINDS(KIND_OPS_DECLARATION)

extern const struct kind_ops *const kind_ops[LEASE_KIND_COUNT];

bool lease_has_step(const struct lease *lease, const struct listed_step *listed);
