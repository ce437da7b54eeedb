/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct core;
struct error;
struct loop;

/* Passes on the kernel's and udev's hints that devices, routes or mounts have changed. */
struct host_events;

/* `look` is called at first, when mounts have changed, and every few seconds. */
int host_events_new(struct loop *loop, void (*look)(void *userdata), void *userdata,
		    struct host_events **ret, struct error *error);
/* Hints are queued from host_events_new() on, so that none falls between the first scan and this.
 */
void host_events_deliver_to(struct host_events *host_events, struct core *core);
void host_events_free(struct host_events **pointer);
