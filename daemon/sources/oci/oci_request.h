/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/labels.h"

struct error;
struct json;

/* The `hook` command of docs/control.md, parsed and checked. Pure. The texts point into the JSON,
 * and are NULL where they were left out. */
struct oci_request {
	const char *engine;
	const char *id; /* may be NULL with a spec */
	const char *name;
	const struct json *spec; /* set for precreate alone */
	const char *bundle;
	bool poststop;
	pid_t pid;
	struct labels labels;
	struct labels annotations; /* the state's or the spec's */
	const char *labels_error;
};

/* Fills a zeroed request; clear it after a failure too. */
int oci_request_parse(const struct json *json, struct oci_request *request, struct error *error);
void oci_request_clear(struct oci_request *request);
