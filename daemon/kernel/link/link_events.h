/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

/* Hints that a link has changed on the host, or in a namespace for which the host has an id.
 * Nothing here blocks. */

struct link_events {
	struct link_event {
		int32_t nsid; /* -1: the host */
		int32_t ifindex;
		uint32_t cleared; /* IFF_UP if it was set down, else 0 */
	} * items;
	size_t count;
	bool incomplete; /* some were lost */
};

/* Gives a descriptor to poll for reading. -EPERM: it takes CAP_NET_BROADCAST. */
int link_events_open(int *ret);
/* The same for addresses and routes, but not the host's. Their events have only an nsid. */
int link_events_open_ip(int *ret);
/* Reads a bounded amount of what is queued, into zeroes. */
void link_events_read(int fd, struct link_events *events);
bool link_events_contain(const struct link_events *events, struct link_event event);
DEFINE_LIST_CLEAR(link_events)
