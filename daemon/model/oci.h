/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/labels.h"
#include "model/hardware.h"

struct error;

/* What a new container must be given. It ends up in an OCI spec, whoever makes the edits. */

#define OCI_MOUNT_POINT "/run/vfplug"
#define OCI_NODE_MODE 0666
#define OCI_MEMLOCK "RLIMIT_MEMLOCK"
#define OCI_UNLIMITED UINT64_MAX
#define OCI_UCX_DIRECTORY "UCX_CONFIG_DIR"
#define RECEIPT_SIZE 40

struct container_edits {
	bool pending; /* it needs the hook: to wait for the attach, or to get its limits */
	uint64_t timeout_usec; /* attachTimeout */
	struct labels environment;
	char *directory; /* to mount read-only at OCI_MOUNT_POINT; it has network-status.json */
	struct device_node *nodes; /* each once */
	size_t node_count;
	uint64_t memlock_bytes; /* may be OCI_UNLIMITED; 0: the container keeps its own */
	/* For the annotation VFPLUG_RECEIPT_ANNOTATION, by which the hook's request shows what the
	 * container was given. Empty: nothing. */
	char receipt[RECEIPT_SIZE];
};

void container_edits_clear(struct container_edits *edits);

/* Refuses edits whose nodes a container in a user namespace could not open. */
int oci_check_user_namespace(const struct container_edits *edits, struct error *error);
/* Whether an entry of the environment, which may be NULL, is that variable's or excludes it. */
bool oci_sets_variable(const char *entry, const char *name);
/* Whether a mount of the container's own is at OCI_MOUNT_POINT or below it. Accepts NULL. */
bool oci_takes_mount_point(const char *destination);
