/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;
struct json;
struct pod_request;
struct settings;

/* What a pod asks for in its annotation. -EINVAL: it is malformed. -EPERM: it is not allowed. The
 * messages leave it to the caller to name the annotation and the entry. */

/* Gives the array of entries, one for each interface. */
int annotation_parse(const struct pod_request *rules, const char *text, struct json **ret,
		     struct error *error);

/* Applies one entry to a copy of the policy's settings, whose rates are the limits. */
int annotation_apply(const struct pod_request *rules, const struct json *entry,
		     struct settings *settings, struct error *error);
