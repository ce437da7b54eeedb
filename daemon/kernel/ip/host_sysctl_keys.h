/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One of a link's sysctls whose value is a number. */
struct host_sysctl_key {
	const char *directory; /* as in "ipv4/conf" */
	const char *name;
	/* Where IFLA_AF_SPEC has it. A family of 0: nowhere, so it is read from its file. */
	uint8_t family;
	uint8_t index;
	bool in_seconds; /* but in milliseconds there */
	bool is_unsigned;
	/* The kernel keeps it in timer ticks, so it may read back as this much more or less. */
	uint8_t rounding;
};

/* Leases store the values in this order, so a new key goes at the end. */
extern const struct host_sysctl_key host_sysctl_keys[];
extern const size_t host_sysctl_key_count;
