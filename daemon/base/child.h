/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* Runs a program to its end. It blocks, so it is for workers. */
struct child_command {
	const char *path;
	char *const *arguments; /* from argv[0]; NULL: the path alone */
	char *const *environment; /* all that it gets; ends with NULL */
	const char *input;
	size_t output_max;
	uint64_t timeout_usec;
};

struct child_result {
	int status; /* as from waitpid() */
	struct buffer output;
	struct buffer diagnostics; /* the start of its stderr */
};

/* The child starts with default signals, descriptors 0 to 2 and a process group of its own. The
 * group is killed before this returns, and if the daemon dies. -ETIMEDOUT: it passed the
 * deadline. -EFBIG: it wrote more than output_max. Errors of execve() come back as they are. */
int child_run(const struct child_command *command, struct child_result *ret);
void child_result_clear(struct child_result *result);
