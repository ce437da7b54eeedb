/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/selftest/mask.h"

struct device_info;
struct error;
struct json;
struct netlink;
struct settings;

/* What --report saves. docs/selftest.md has the format. */

#define RECORDING_VERSION 1

struct recording {
	struct mask mask;
	struct json *devices;
	struct json *runs;
	struct strv messages; /* masked, in hex, and each once */
};

/* Clear it after a failure too. */
int recording_init(struct recording *recording);
/* The names of this host, of its links, and of all that a status lists. */
void recording_learn_names(struct recording *recording, struct netlink *host,
			   const struct json *status);

/* One attach of a device and its release. The result is borrowed. */
struct json *recording_add_run(struct recording *recording, const char *title,
			       const struct device_info *device, const struct settings *settings);
/* Adds the calls of one answer of the daemon to a run. */
void recording_add_calls(struct recording *recording, struct json *run, const struct json *answer);

/* Appends the whole report, with those rows of struct checks. */
int recording_format(struct recording *recording, const struct json *checks, struct buffer *output);
void recording_clear(struct recording *recording);

/* Appends the bytes that the text spells. -EINVAL. */
int recording_decode(const char *hex, struct buffer *bytes);
