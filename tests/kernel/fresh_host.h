/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <sched.h>
#include <sys/mount.h>

#include "unit.h"

/* Moves the test into a new network namespace, with its own sysfs and an empty /run. */
static inline int fresh_host(void **state)
{
	(void)state;
	if (unshare(CLONE_NEWNET | CLONE_NEWNS) < 0 ||
	    mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("tmpfs", "/run", "tmpfs", 0, NULL) < 0)
		return -1;
	return mount("sysfs", "/sys", "sysfs", 0, NULL);
}

#define FRESH_TEST(test) cmocka_unit_test_setup(test, fresh_host)
