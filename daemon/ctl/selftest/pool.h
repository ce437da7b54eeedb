/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <signal.h>

#include "ctl/selftest/bench.h"

struct pool_test {
	const char *name;
	unsigned rounds;
	uint64_t rounds_until_usec;
	const volatile sig_atomic_t *interrupted;
};

/* Runs each case on two of the pool's free devices, and then the fullest that passed round after
 * round on all of them. An error means that the daemon is of no more use. */
int pool_test_run(struct bench *bench, const struct pool_test *test, struct error *error);
