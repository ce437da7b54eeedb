/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/counters.c" /* NOLINT(bugprone-suspicious-include) */
#include "unit.h"

static struct counter counted(enum quantity quantity, uint64_t value)
{
	return (struct counter){ .namespace = VFPLUG_LOCAL_NAMESPACE,
				 .pod = "a",
				 .device = "dev0",
				 .origin = ORIGIN_HARDWARE,
				 .quantity = quantity,
				 .value = value };
}

/* A counter that stays at zero has no series. */
static void test_one_direction_proves_nothing(void **state)
{
	const struct expected_counts expected = { .origin = ORIGIN_HARDWARE, .packets = 16 };
	struct counter counters[] = { counted(QUANTITY_TRANSMIT_PACKETS, 16),
				      counted(QUANTITY_RECEIVE_PACKETS, 16) };
	struct reading reading = { .counters = counters, .count = 1 };

	(void)state;
	assert_int_equal(compare(&reading, &expected, "a", NULL), -ENODATA);
	reading.count = 2;
	assert_int_equal(compare(&reading, &expected, "a", NULL), 0);
	counters[1].value = 15;
	assert_int_equal(compare(&reading, &expected, "a", NULL), -ERANGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_one_direction_proves_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
