/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "base/strv.h"
#include "model/paths.h"

struct error;

/* The parts wired together: start, reload and stop. */

struct daemon_options {
	const char *config_file;
	bool watch_config;
	const char *node_name; /* NULL: the host's name */
	const char *hook_path; /* NULL: beside the daemon */
	struct strv metrics_listen; /* unless empty, in place of the config's */
	struct paths paths;
	bool release_all; /* see release_all.h */
};

/* Runs until SIGTERM or SIGINT. `ret_busy`: workers are still in the kernel, so nothing has been
 * freed and the process must end with _exit(). */
int daemon_run(const struct daemon_options *options, bool *ret_busy, struct error *error);
