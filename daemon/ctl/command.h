/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/strv.h"

struct buffer;
struct ctl_arguments;
struct error;
struct json;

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

/* One command of vfplugctl. To add one, define it and list it in command.c. */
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
	ctl_import;

/* In the order of the help text; NULL past the last. */
const struct ctl_command *ctl_command_at(size_t index);
int ctl_command_find(const char *name, const struct ctl_command **ret, struct error *error);

/* Sends the command to the daemon, with a field for each argument. */
int ctl_command_send(const struct ctl_arguments *arguments, struct ctl_result *result,
		     struct error *error);
void ctl_result_clear(struct ctl_result *result);

/* The file of --config, or the default one. */
const char *ctl_config_file(const struct ctl_arguments *arguments);
