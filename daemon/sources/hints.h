/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct core;
struct error;
struct loop;

/* Passes on the kernel's and udev's hints that devices, routes or mounts have changed. */
struct hints;

/* `look` is called at first, when mounts have changed, and every few seconds. */
int hints_new(struct loop *loop, void (*look)(void *userdata), void *userdata, struct hints **ret,
	      struct error *error);
/* Hints are queued from hints_new() on, so that none falls between the first survey and this. */
void hints_deliver_to(struct hints *hints, struct core *core);
void hints_free(struct hints **pointer);
