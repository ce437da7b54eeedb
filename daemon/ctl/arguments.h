/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/command.h"

/* Start from zeroes, and clear them after a failure too. -EINVAL: wrong usage. */
int ctl_arguments_parse(int argc, const char *const argv[], struct ctl_arguments *arguments,
			struct error *error);
void ctl_arguments_clear(struct ctl_arguments *arguments);

/* The help of a command or, with NULL, of the program. */
void ctl_arguments_help(const struct ctl_command *command, struct buffer *output);
