/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct config;
struct json;
struct pool;

/* Fills the spec of the ValidatingAdmissionPolicy that refuses a pod which requests a pool's
 * resources in a namespace that no policy admits to that pool. The config has a pool without DRA,
 * and may hold the files of several nodes. The spec is incomplete without memory. */
void validation_fill(struct json *spec, const struct config *config);

/* Appends a validation that refuses the object, such as a "pod", unless the condition in `cel`
 * holds or a policy admits its namespace to the pool. */
void validation_add(struct json *validations, const struct config *config, const struct pool *pool,
		    struct buffer *cel, const char *object, const char *resource);
