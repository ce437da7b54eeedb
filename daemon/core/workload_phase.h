/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* A workload's phases, and the events that lead from one to the next. Pure. */

enum workload_phase {
	WORKLOAD_IDLE, /* known, and its request is empty */
	WORKLOAD_PLANNING, /* its devices are yet to be chosen */
	WORKLOAD_RESERVED, /* they are chosen, for a container that has no namespace yet */
	WORKLOAD_ATTACHING,
	WORKLOAD_READY,
	/* In these two it is as good as ready, while a live policy's interfaces are added. */
	WORKLOAD_PLANNING_MORE,
	WORKLOAD_ATTACHING_MORE,
	WORKLOAD_REPLANNING, /* it gives its devices back, to try others */
	WORKLOAD_ROLLING_BACK,
	WORKLOAD_FAILED, /* until it is tried again */
	WORKLOAD_DETACHING,
	WORKLOAD_DETACHED, /* known, so that its source does not bring it back */
	WORKLOAD_ENDING, /* it is freed once it has no devices */
	WORKLOAD_PHASE_COUNT,
};

enum workload_event {
	WORKLOAD_ON_TRY,
	WORKLOAD_ON_NO_MATCH,
	WORKLOAD_ON_RESERVED,
	WORKLOAD_ON_PLACED, /* it has both its devices and a namespace */
	WORKLOAD_ON_ATTACHED,
	WORKLOAD_ON_RECOVERED, /* it has its devices from an earlier run */
	WORKLOAD_ON_BAD_DEVICE,
	WORKLOAD_ON_FAILURE,
	WORKLOAD_ON_RELEASED, /* it has no device left */
	WORKLOAD_ON_DETACH,
	WORKLOAD_ON_END,
	WORKLOAD_ON_MORE, /* it runs, and has come to match a live policy */
	WORKLOAD_ON_REPORTED, /* its labels have come, after its calls, and a policy matches */
	WORKLOAD_EVENT_COUNT,
};

/* An event that means nothing in a phase leaves it as it is. */
enum workload_phase workload_phase_after(enum workload_phase phase, enum workload_event event);
