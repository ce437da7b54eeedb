/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/settings.h"

/* What a selftest tries on a pool. Pure. */

struct test_case {
	char title[256];
	struct settings settings; /* with no address of any kind */
	bool with_mac; /* each device gets a random one */
	bool with_guid;
	bool changed_inside; /* its link is changed before the release, as a workload might */
};

struct test_cases {
	struct test_case *items;
	size_t count;
};

/* From the daemon's list of the policies' interfaces: no settings, each setting alone, and then
 * each interface's together. Those that differ only in the VLAN's id are one case. Clear them after
 * a failure too. */
int test_cases_make(const struct json *interfaces, const char *pool, struct test_cases *cases);
void test_cases_clear(struct test_cases *cases);
