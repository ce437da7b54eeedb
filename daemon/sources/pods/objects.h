/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "api/api.h"
#include "base/strv.h"

#define NETWORK_STATUS_ANNOTATION "k8s.v1.cni.cncf.io/network-status"

/* What a watch has told of namespaces, or of this node's pods. Pure. */

struct object {
	char *key; /* a namespace's name, or a pod's UID */
	struct labels labels; /* a pod's as its runtime would report them */
	struct labels annotations; /* those that the table keeps */
	uint64_t revision; /* of those two, from 1 */
	bool listed;

	/* Only of a pod. */
	char *namespace;
	char *name;
	char *version;
	char *network_status; /* the annotation; NULL without one, or if it is too large */
	bool deleted; /* it is shutting down */
	struct status_writes {
		uint64_t hold_usec; /* none before this, unless the pod changes */
		uint64_t allowed_usec; /* of the next, however it changes */
		unsigned failures;
		bool settled; /* the annotation needs no write for the entries of that hash */
		uint32_t entries_hash;
	} writes;
};

/* Start from zeroes. */
struct objects {
	bool are_pods;
	struct strv kept_annotations;
	struct object *items; /* by key */
	size_t count;
	uint64_t revisions;
};

/* Takes what a watch calls back with. Returns 1 if an object has come or gone, or has other labels
 * or annotations. After a failure the table is incomplete. */
int objects_take(struct objects *objects, enum api_change change, const struct json *json);
/* NULL if there is none. It is good until the next change. */
struct object *objects_find(const struct objects *objects, const char *key);
void objects_clear(struct objects *objects);
