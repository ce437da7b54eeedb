/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/kind_ops.h"

#define KIND_OPS_ROW(constant, name, ...) &name##_ops,
const struct kind_ops *const kind_ops[LEASE_KIND_COUNT] = { KINDS(KIND_OPS_ROW) };

bool lease_has_step(const struct lease *lease, const struct listed_step *listed)
{
	const struct kind_ops *ops = kind_ops[lease->kind];

	return (listed->group & (STEPS_ALWAYS | ops->steps)) || listed->step == ops->own_step;
}
