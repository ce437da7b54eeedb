/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct demands;
struct json;

/* A Kubernetes List of the MutatingAdmissionPolicy and its binding. There is at least one demand.
 * NULL, or incomplete, without memory. */
struct json *manifest_new(const struct demands *demands, const char *api_version);
