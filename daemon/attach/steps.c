/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/steps.h"

const struct listed_step steps[] = {
	{ &step_record, STEPS_ALWAYS },
	{ &step_mark, STEPS_OWN_LINK },
	{ &step_host_addresses, STEPS_OWN_LINK },
	{ &step_names, STEPS_OWN_LINK },
	{ &step_attributes, STEPS_OWN_LINK },
	{ &step_programs, STEPS_OWN_LINK },
	{ &step_vfio, 0 },
	{ &step_guid, STEPS_OWN_LINK },
	{ &step_vf, STEPS_FUNCTION },
	{ &step_mac, STEPS_FUNCTION },
	{ &step_rdma_return, STEPS_OWN_LINK },
	{ &step_move, STEPS_OWN_LINK },
	{ &step_macvlan, 0 },
	{ &step_rdma, STEPS_OWN_LINK },
	{ &step_counters, STEPS_INTERFACE },
	{ &step_tuning, STEPS_INTERFACE },
	{ &step_bond, STEPS_OWN_LINK },
	{ &step_vrf, STEPS_INTERFACE },
	{ &step_sysctls, STEPS_INTERFACE },
	{ &step_up, STEPS_INTERFACE },
	{ &step_interrupts, STEPS_OWN_LINK },
	{ &step_ipam, STEPS_ALWAYS },
	{ &step_addresses, STEPS_INTERFACE },
	{ &step_routes, STEPS_INTERFACE },
	{ &step_announce, STEPS_INTERFACE },
	{ &step_verbs, STEPS_VERBS },
	{ &step_commit, STEPS_ALWAYS },
	{ NULL, 0 },
};

const size_t step_count = ARRAY_SIZE(steps) - 1;
