/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

struct attachment;

/* Puts the counters on a device when it joins a pool, and takes them off when it leaves. Keeps the
 * programs of those that are leased up to date with the build and the config. */

/* An attachment's traffic counters. */
struct meter {
	struct counters counters;
	bool packet_sizes; /* its programs count them */
	bool update_wanted;
};

/* Removes the counters of devices that left while the daemon was down. */
void counting_start(struct core *core);
/* Whether the program for drops has been loaded, or never will be. */
bool counting_is_settled(const struct core *core);
/* After a reload. */
void counting_reconfigure(struct core *core);
/* Leaves what is pinned. */
void counting_stop(struct core *core);

/* For an attachment that is attached, or attached again, and for one that is about to be freed. If
 * that one is still ATTACHMENT_ATTACHED, the daemon is stopping, and its counting goes on. */
void counting_open(struct attachment *attachment);
void counting_close(struct attachment *attachment);

void counting_advance(struct core *core, struct device *device);
