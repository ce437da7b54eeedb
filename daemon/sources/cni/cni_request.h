/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/labels.h"
#include "model/owner.h"
#include "plan/plan.h"

/* The command `cni` of docs/control.md, parsed and checked. Pure. */

enum cni_verb {
	CNI_ADD,
	CNI_DEL,
	CNI_CHECK,
	CNI_GC,
	CNI_STATUS,
	CNI_VERB_COUNT,
};

/* "NETWORK/IFNAME": with the container's id, it names an attachment. */
struct cni_key {
	char text[OWNER_TEXT_SIZE + LINK_NAME_SIZE];
};

/* What is const points into the message, and is NULL where the verb does not have it. */
struct cni_request {
	enum cni_verb verb;
	const struct json *config;
	const char *version;
	const char *network;
	const char *container_id;
	const char *ifname;
	const char *netns;
	struct cni_key key;

	/* For ADD and CHECK. STATUS has `named.policy`. */
	struct labels args;
	const char *namespace, *name, *pod_uid; /* these three may point into `args` */
	const struct json
		*previous; /* the result of the plugin before; NULL unless it is chained */
	struct named_policies named;
	struct json *entry; /* which `named` borrows */
	struct labels annotations;
};

/* Fills a zeroed request; clear it after a failure too. */
int cni_request_parse(const struct json *message, struct cni_request *request, struct error *error);
void cni_request_clear(struct cni_request *request);

/* For GC: whether that container's attachment with that key is of this network, and not listed. */
bool cni_request_omits(const struct cni_request *request, const char *container_id,
		       const char *key);
