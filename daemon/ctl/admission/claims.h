/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

#include "base/strv.h"

struct config;
struct error;
struct json;

/* A DNS label, with room for a hash. */
struct claim_name {
	char text[64];
};

/* What pods are to claim from the pools that use DRA, by policy. */
struct claims {
	struct claim {
		const struct policy *policy;
		struct claim_name name; /* in a pod's resourceClaims */
		struct claim_name template; /* a template cannot change, so this follows `devices`
					     */
		char *condition; /* as a demand's */
		struct json *devices; /* of a ResourceClaim's spec */
	} * items;
	size_t count;
};

/* As demands_of_config(). The claims borrow from the config. */
int claims_of_config(const struct config *config, struct claims *claims, struct strv *warnings,
		     struct error *error);
void claims_clear(struct claims *claims);

/* The name of the pool's DeviceClass. */
struct claim_name claim_class(const char *pool);
