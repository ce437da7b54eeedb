/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct config;
struct json;

/* Fills the spec of the ValidatingAdmissionPolicy that refuses a pod which requests a pool's
 * resources in a namespace that no policy admits to that pool. The config has a pool, and may hold
 * the files of several nodes. The spec is incomplete without memory. */
void validation_fill(struct json *spec, const struct config *config);
