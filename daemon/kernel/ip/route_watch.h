/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct error;
struct ip_routes;
struct netlink;
struct route_ties;

/* The ties of the host's routes, read once and then kept up by events, since no request lists a
 * link's routes without walking all of them. The kernel queues an event before it answers the
 * change, and each reader first takes in what is queued, so an answer is as fresh as a dump.
 *
 * A process has one, for all its threads. Until it is started, each reader makes a dump. */

/* Returns a descriptor to poll for edges, which stays the watch's own. */
int route_watch_start(void);
void route_watch_stop(void);
/* Takes in a bounded number of events, and never waits. True if a new scan could differ. */
bool route_watch_drain(void);

/* The rest may block. */

/* The ties, without `own` and only to be read. `exact` costs a dump if any is stale. `host` is the
 * socket for that. */
int route_watch_read(struct netlink *host, bool exact, struct route_ties *ret, struct error *error);
/* The routes for the link's baseline. False: only a dump can tell. */
bool route_watch_own(int ifindex, struct ip_routes *ret);
/* Counts every tie as stale if the last dump is some minutes old: routes can go without an event.
 */
void route_watch_expire(void);
