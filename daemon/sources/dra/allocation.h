/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "store/claim_file.h"

struct config;
struct strv;

/* Reading the API's objects: what the scheduler has allocated, and for which pod. Pure. */

/* A quantity of bit/s in any of its notations, rounded down. -EINVAL. */
int quantity_to_mbps(const char *text, uint32_t *ret);

/* Fills a zeroed claim from a ResourceClaim; clear it after a failure too. The claim must be
 * reserved for one pod alone, or else for `pod_uid`, which may be NULL. -ENODATA: it has no
 * device of this node. */
int allocation_read(const struct json *object, const struct config *config, const char *node,
		    const char *pod_uid, struct claim *claim, struct error *error);

/* Whether the claim's Pod may have its devices. `claims` names all that have devices of vfplug. */
int allocation_check_pod(const struct json *pod, const struct config *config,
			 const struct claim *claim, const struct strv *claims, struct error *error);
