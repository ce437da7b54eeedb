/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/labels.h"
#include "base/strv.h"

struct buffer;
struct ctl_command;
struct error;

/* The options that only some commands take. */
enum {
	CTL_OPTION_CONFIG = 1U << 0,
	CTL_OPTION_NODE = 1U << 1,
	CTL_OPTION_NETNS = 1U << 2,
	CTL_OPTION_NAME = 1U << 3,
	CTL_OPTION_NAMESPACE = 1U << 4,
	CTL_OPTION_LABEL = 1U << 5,
	CTL_OPTION_ANNOTATION = 1U << 6,
	CTL_OPTION_ALL = 1U << 7,
	CTL_OPTION_CPUS = 1U << 8,
	CTL_OPTION_INTERVAL = 1U << 9,
	CTL_OPTION_COUNT = 1U << 10,
	CTL_OPTION_INTERFACES = 1U << 11,
	CTL_OPTION_API_VERSION = 1U << 12,
	CTL_OPTION_RESOURCE_PREFIX = 1U << 13,
};

/* The command line. Text is borrowed from argv, and is NULL where it was not given. */
struct ctl_arguments {
	const struct ctl_command *command; /* may be NULL with `help` or `version` */
	const char *operand;
	struct strv files; /* of a command that takes them */
	const char *runtime_dir; /* never NULL */
	bool json;
	bool help;
	bool version;

	const char *config;
	const char *node;
	const char *netns;
	const char *name;
	const char *namespace;
	struct labels labels;
	struct labels annotations;
	bool all;
	const char *cpus;
	const char *interval;
	const char *count;
	bool interfaces;
	const char *api_version;
	const char *resource_prefix;
};

/* Start from zeroes, and clear them after a failure too. -EINVAL: wrong usage. */
int ctl_arguments_parse(int argc, const char *const argv[], struct ctl_arguments *arguments,
			struct error *error);
void ctl_arguments_clear(struct ctl_arguments *arguments);

/* The help of a command or, with NULL, of the program. */
void ctl_arguments_help(const struct ctl_command *command, struct buffer *output);
