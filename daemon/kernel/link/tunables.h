/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/tuning.h"

struct error;
struct ethtool;
struct nlmsghdr;

/* A link's channels, rings and coalescing. */

/* What the driver does not report is not present. -ENODEV: no such link. */
int tunables_read(const struct ethtool *ethtool, struct tunable_values *ret, struct error *error);
/* Writes only what differs. Tries every group, and returns the first error. */
int tunables_restore(const struct ethtool *ethtool, const struct tunable_values *values,
		     struct error *error);
/* -EUCLEAN: the error names the first that differs, with both values. */
int tunables_compare(const struct tunable_values *before, const struct tunable_values *now,
		     struct error *error);
/* Writes what a policy asks for. The driver may round it. */
int tunables_tune(const struct ethtool *ethtool, const struct tunable_values *values,
		  struct error *error);

struct tunables_reply {
	enum tunable_group group;
	struct tunable_values values;
	uint32_t limits[TUNABLE_COUNT];
};

/* Fills in the reply's group, without system calls. -EBADMSG. */
int tunables_parse(const struct nlmsghdr *message, struct tunables_reply *reply);
