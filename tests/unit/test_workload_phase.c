/* SPDX-License-Identifier: Apache-2.0 */
#include "core/workload_phase.h"
#include "unit.h"

/* A row for each phase, and in it the phase after each event, by its letter. A dot: it stays. */
static void test_each_event_in_each_phase(void **state)
{
	static const char letters[WORKLOAD_PHASE_COUNT + 1] = "ipvarPAlbfdDe";
	/* Try, no match, reserved, placed, attached, recovered, bad device, failure, released,
	 * detach, end, more, reported. */
	static const char expected[WORKLOAD_PHASE_COUNT][WORKLOAD_EVENT_COUNT + 1] = {
		[WORKLOAD_IDLE] = "p....r...dePp",
		[WORKLOAD_PLANNING] = ".iva...b.de..",
		[WORKLOAD_RESERVED] = "...a..lb.de..",
		[WORKLOAD_ATTACHING] = "....r.lb.de..",
		[WORKLOAD_READY] = "........idePp",
		[WORKLOAD_PLANNING_MORE] = ".r.A...r.de..",
		[WORKLOAD_ATTACHING_MORE] = ".r..r..r.de..",
		[WORKLOAD_REPLANNING] = "........pde..",
		[WORKLOAD_ROLLING_BACK] = "p.......fde..",
		[WORKLOAD_FAILED] = "p........de..",
		[WORKLOAD_DETACHING] = "........D.e..",
		[WORKLOAD_DETACHED] = "..........e..",
		[WORKLOAD_ENDING] = ".............",
	};

	(void)state;
	for (enum workload_phase phase = 0; phase < WORKLOAD_PHASE_COUNT; phase++) {
		char row[WORKLOAD_EVENT_COUNT + 1] = "";

		for (enum workload_event event = 0; event < WORKLOAD_EVENT_COUNT; event++) {
			const enum workload_phase next = workload_phase_after(phase, event);

			row[event] = (char)(next == phase ? '.' : letters[next]);
		}
		assert_string_equal(row, expected[phase]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_each_event_in_each_phase) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
