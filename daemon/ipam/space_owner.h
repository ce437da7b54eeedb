/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct api;
struct jobs;

struct space_owner {
	struct api *api;
	struct jobs *jobs; /* to be freed before the space */
	const char *state_dir;
	/* Asks for space_advance() within that time. It must not call that itself. */
	void (*wake)(void *userdata, uint64_t delay_usec);
	void *userdata;
};
