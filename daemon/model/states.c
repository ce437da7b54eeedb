/* SPDX-License-Identifier: Apache-2.0 */
#include "model/states.h"

const char *device_state_name(enum device_state state)
{
	static const char *const names[DEVICE_STATE_COUNT] = {
		[DEVICE_FREE] = "free",
		[DEVICE_ATTACHING] = "attaching",
		[DEVICE_ATTACHED] = "attached",
		[DEVICE_RELEASING] = "releasing",
		[DEVICE_QUARANTINED] = "quarantined",
		[DEVICE_UNAVAILABLE] = "unavailable",
	};

	return names[state];
}

const char *workload_state_name(enum workload_state state)
{
	static const char *const names[WORKLOAD_STATE_COUNT] = {
		[WORKLOAD_STATE_ATTACHING] = "attaching", [WORKLOAD_STATE_READY] = "ready",
		[WORKLOAD_STATE_DEGRADED] = "degraded",	  [WORKLOAD_STATE_FAILED] = "failed",
		[WORKLOAD_STATE_RELEASING] = "releasing",
	};

	return names[state];
}
