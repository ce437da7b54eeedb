/* SPDX-License-Identifier: Apache-2.0 */
#include "core/slots.h"

bool slots_are_known(struct workload *workload)
{
	(void)workload;
	return true;
}

int slots_constrain(const struct core *core, const struct workload *workload, struct plan *plan,
		    struct candidates *candidates, struct error *error)
{
	(void)core, (void)workload, (void)plan, (void)candidates, (void)error;
	return 0;
}

void slots_advance(struct core *core)
{
	(void)core;
}

void slots_forget(struct workload *workload)
{
	(void)workload;
}

void slots_clear(struct core *core)
{
	(void)core;
}
