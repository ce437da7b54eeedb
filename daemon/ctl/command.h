/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/labels.h"
#include "base/strv.h"

struct buffer;
struct config;
struct error;
struct json;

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
	CTL_OPTION_IMPORT = 1U << 13,
	CTL_OPTION_WAIT = 1U << 14,
	CTL_OPTION_DRY_RUN = 1U << 15,
	CTL_OPTION_DRA = 1U << 19,
	CTL_OPTION_SELFTEST = 1U << 20,
	CTL_OPTION_NAMESPACE_LABEL = 1U << 24,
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
	struct labels node_labels;
	const char *netns;
	const char *name;
	const char *namespace;
	struct labels namespace_labels;
	struct labels labels;
	struct labels annotations;
	bool all;
	bool wait;
	const char *timeout;
	bool dry_run;
	const char *cpus;
	const char *interval;
	const char *count;
	bool interfaces;
	const char *api_version;
	bool dra;
	const char *namespaces;
	const char *resource_prefix;
	const char *match;
	bool attachments;
	const char *pool;
	const char *rounds;
	const char *report;
};

/* Start from zeroes, and clear it after a failure too. */
struct ctl_result {
	struct json *owner;
	/* The result object, which is `owner` or a part of it. NULL: the command has printed. */
	const struct json *value;
	struct strv warnings; /* for stderr, where stdout is meant for another program */
	bool unwell; /* the result is printed, and the exit status is 1 */
	/* The error starts with a place, which editors want first on the line. */
	bool failed_in_file;
};

/* One command of vfplugctl. To add one, define it and list it in arguments.c. */
struct ctl_command {
	const char *name;
	const char *synopsis; /* what follows the name */
	const char *summary;
	unsigned int options; /* CTL_OPTION_* flags, besides the common ones */
	const char *operand; /* its field in a request; NULL: it takes none */
	bool takes_files; /* any number, and "-" among them */
	/* A failure here is wrong usage. May be NULL. */
	int (*validate)(const struct ctl_arguments *arguments, struct error *error);
	/* NULL: ctl_command_send(). */
	int (*run)(const struct ctl_arguments *arguments, struct ctl_result *result,
		   struct error *error);
	/* The result for people. May be NULL if `run` leaves none. */
	void (*print)(const struct ctl_arguments *arguments, const struct json *result,
		      struct buffer *output);
};

extern const struct ctl_command ctl_status, ctl_check, ctl_explain, ctl_attach, ctl_detach,
	ctl_reload, ctl_repair, ctl_cordon, ctl_uncordon, ctl_doctor, ctl_top, ctl_admission_policy,
	ctl_import, ctl_bug_report, ctl_log_level, ctl_selftest, ctl_diagnose;

/* Sends the command to the daemon, with a field for each argument. */
int ctl_command_send(const struct ctl_arguments *arguments, struct ctl_result *result,
		     struct error *error);
/* Sends a command that has no fields. */
int ctl_command_ask(const char *runtime_dir, const char *name, struct ctl_result *result,
		    struct error *error);
int ctl_daemon_too_old(struct error *error);
void ctl_result_clear(struct ctl_result *result);

/* The file of --config, or the default one. */
const char *ctl_config_file(const struct ctl_arguments *arguments);
/* Loads a file for the node of --node and --node-label. Without them, it is for the node of the
 * daemon's status, which may be NULL. */
int ctl_config_load(const char *file, const struct ctl_arguments *arguments,
		    const struct json *status, struct config **ret, struct error *error);
