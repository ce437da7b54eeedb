/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;

enum invocation_stage {
	INVOCATION_PRECREATE,
	INVOCATION_CREATE_RUNTIME,
	INVOCATION_POSTSTOP,
	/* By the state's status. An entry of hooks.d has one argv for all its stages. */
	INVOCATION_AUTO,
};

/* The hook's command line. Text is borrowed from argv. */
struct invocation {
	bool help;
	bool version;
	enum invocation_stage stage;
	const char *engine;
	const char *runtime_dir;
	const char *docker_socket;
	const char *podman; /* NULL: the usual places */
	uint64_t lookup_timeout_msec;
};

/* -EINVAL: wrong usage. */
int invocation_parse(int argc, const char *const argv[], struct invocation *ret,
		     struct error *error);
const char *invocation_stage_name(enum invocation_stage stage);
const char *invocation_help(void);
