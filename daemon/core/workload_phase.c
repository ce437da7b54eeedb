/* SPDX-License-Identifier: Apache-2.0 */
#include "core/workload_phase.h"

#include "base/cleanup.h"

#define IN(phase) (1U << WORKLOAD_##phase)

static const struct {
	unsigned from;
	enum workload_event event;
	enum workload_phase to;
} transitions[] = {
	{ IN(IDLE) | IN(ROLLING_BACK) | IN(FAILED), WORKLOAD_ON_TRY, WORKLOAD_PLANNING },
	{ IN(PLANNING), WORKLOAD_ON_NO_MATCH, WORKLOAD_IDLE },
	{ IN(PLANNING), WORKLOAD_ON_RESERVED, WORKLOAD_RESERVED },
	{ IN(PLANNING) | IN(RESERVED), WORKLOAD_ON_PLACED, WORKLOAD_ATTACHING },
	{ IN(ATTACHING), WORKLOAD_ON_ATTACHED, WORKLOAD_READY },
	{ IN(IDLE), WORKLOAD_ON_RECOVERED, WORKLOAD_READY },
	{ IN(RESERVED) | IN(ATTACHING), WORKLOAD_ON_BAD_DEVICE, WORKLOAD_REPLANNING },
	{ IN(PLANNING) | IN(RESERVED) | IN(ATTACHING), WORKLOAD_ON_FAILURE, WORKLOAD_ROLLING_BACK },
	{ IN(REPLANNING), WORKLOAD_ON_RELEASED, WORKLOAD_PLANNING },
	{ IN(ROLLING_BACK), WORKLOAD_ON_RELEASED, WORKLOAD_FAILED },
	{ IN(DETACHING), WORKLOAD_ON_RELEASED, WORKLOAD_DETACHED },
	{ ~(IN(DETACHED) | IN(ENDING)), WORKLOAD_ON_DETACH, WORKLOAD_DETACHING },
	{ ~0U, WORKLOAD_ON_END, WORKLOAD_ENDING },
};

enum workload_phase workload_phase_after(enum workload_phase phase, enum workload_event event)
{
	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++)
		if (transitions[i].event == event && transitions[i].from & 1U << phase)
			return transitions[i].to;
	return phase;
}
