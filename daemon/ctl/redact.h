/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct json;

#define REDACTED "(redacted)"

/* Adds a copy of the value, which may be a config, a status or lines of the log, without:
 * - the settings of IPAM plugins, but for those that are known to describe a network;
 * - what messages quote from a plugin, an annotation or a config that does not load;
 * - the user, password and query of a URL, and whatever follows a word such as "token=". */
void redact_add(struct json *parent, const char *key, const struct json *value);
