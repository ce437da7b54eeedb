/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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

/* A copy of the spec with the edits's variables, mount, nodes, cgroup rules, memlock limit and
 * receipt. Variables and mounts that the spec sets itself stay. */
int oci_spec_edit(const struct json *spec, const struct container_edits *edits, struct json **ret,
		  struct error *error);
/* A copy of the spec with nothing but that text as its receipt. */
int oci_spec_set_receipt(const struct json *spec, const char *receipt, struct json **ret,
			 struct error *error);

/* What holds for NRI's adjustments too, which end up in a spec. */

#define OCI_MOUNT_POINT "/run/vfplug"
#define OCI_NODE_MODE 0666
#define OCI_MEMLOCK "RLIMIT_MEMLOCK"
#define OCI_UNLIMITED UINT64_MAX

/* Refuses a edits whose nodes a container in a user namespace could not open. */
int oci_check_user_namespace(const struct container_edits *edits, struct error *error);
/* Whether an entry of the environment, which may be NULL, is that variable's. */
bool oci_sets_variable(const char *entry, const char *name);
/* Whether a mount of the container's own is at OCI_MOUNT_POINT or below it. Accepts NULL. */
bool oci_takes_mount_point(const char *destination);
