/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* The states that the status and the metrics report. */

enum device_state {
	DEVICE_FREE,
	DEVICE_ATTACHING,
	DEVICE_ATTACHED,
	DEVICE_RELEASING,
	DEVICE_QUARANTINED,
	DEVICE_UNAVAILABLE,
	DEVICE_STATE_COUNT,
};

enum workload_state {
	WORKLOAD_STATE_ATTACHING,
	WORKLOAD_STATE_READY,
	WORKLOAD_STATE_DEGRADED,
	WORKLOAD_STATE_FAILED,
	WORKLOAD_STATE_RELEASING,
	WORKLOAD_STATE_COUNT,
};

const char *device_state_name(enum device_state state);
const char *workload_state_name(enum workload_state state);
