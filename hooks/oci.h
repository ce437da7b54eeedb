/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "json_span.h"

struct error;

/* The state that a runtime gives a hook, or the spec that podman does, borrowed from its text. */
struct oci_state {
	struct json_span whole;
	struct json_span annotations;
	char id[129]; /* empty unless it is letters and digits, and so safe in a command or URL */
	char bundle[PATH_MAX]; /* empty unless it is podman's for that id */
	bool stopped;
	bool in_kubernetes; /* its annotations are a pod author's, and never count as labels */
	bool from_podman;
	bool has_receipt; /* the daemon has edited its spec */
};

int oci_state_parse(const char *text, size_t length, struct oci_state *ret, struct error *error);
/* A spec has no id. podman's is found in `directory`, the hook's own, or in the cgroup's path. */
int oci_spec_parse(const char *text, size_t length, const char *directory, struct oci_state *ret,
		   struct error *error);
