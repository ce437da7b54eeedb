/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <limits.h>

#include "../json_span.h"

struct error;

/* One run of the CNI plugin, as far as it can be judged without the daemon. Pure. */

#define CNI_NEWEST_VERSION "1.1.0"
#define CNI_VERSIONS "\"0.3.0\",\"0.3.1\",\"0.4.0\",\"1.0.0\",\"" CNI_NEWEST_VERSION "\""

/* The specification's, and the last one libcni's. */
enum cni_code {
	CNI_CODE_VERSION = 1,
	CNI_CODE_ENVIRONMENT = 4,
	CNI_CODE_IO = 5,
	CNI_CODE_DECODING = 6,
	CNI_CODE_CONFIG = 7,
	CNI_CODE_TRY_LATER = 11,
	CNI_CODE_UNAVAILABLE = 50,
	CNI_CODE_REFUSED = 999,
};

/* CNI_COMMAND and the rest. One that is not set is empty. */
struct cni_variables {
	const char *command, *container_id, *netns, *ifname, *args;
};

struct cni_call {
	struct cni_variables variables;
	struct json_span config;
	struct json_span previous;
	char version[8]; /* one of CNI_VERSIONS, even after a failure */
	char runtime_dir[PATH_MAX];
	char device_info_file[PATH_MAX]; /* empty: none is asked for */
	bool names_policy;
	bool asks; /* it does, or the pod has an annotation that may */
	bool asks_nothing; /* it does not, and has shown the pod's annotations */
};

bool cni_call_is(const struct cni_call *call, const char *command);
/* Fills a call that has only its variables. Returns 0, or an enum cni_code with the error. */
int cni_call_parse(struct cni_call *call, const char *text, size_t length, struct error *error);
/* Appends the request for the daemon, as one line. Returns the same. */
int cni_call_format(const struct cni_call *call, struct buffer *line, struct error *error);
