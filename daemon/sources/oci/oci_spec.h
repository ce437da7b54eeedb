/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct container_edits;
struct error;
struct json;

/* A container's OCI runtime spec, as the precreate hook gets it. Pure. */

/* The texts point into the spec, and are NULL where it has none. */
struct oci_wishes {
	bool own_network; /* false: it is in the host's network namespace */
	const char *netns_path; /* NULL with own_network: the runtime makes the namespace */
	const char *cpus; /* its cpuset, such as "0-3" */
	bool user_namespace; /* the runtime then binds the host's nodes, with the host's modes */
};

struct oci_wishes oci_spec_wishes(const struct json *spec);

/* A copy of the spec with the edits' variables, mount, nodes, cgroup rules, memlock limit and
 * receipt. Variables and mounts that the spec sets itself stay. */
int oci_spec_edit(const struct json *spec, const struct container_edits *edits, struct json **ret,
		  struct error *error);
/* A copy of the spec with nothing but that text as its receipt. */
int oci_spec_set_receipt(const struct json *spec, const char *receipt, struct json **ret,
			 struct error *error);
