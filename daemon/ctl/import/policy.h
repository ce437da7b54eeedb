/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct import;
struct import_network;
struct import_pool;
struct json;

/* Gives a network that has a pool its policy, with nothing but that pool in the interface. */
void import_policy_make(struct import *import, struct import_network *network);
/* A policy to be filled in, for a pool that has none. */
struct json *import_policy_suggest(struct import *import, const struct import_pool *pool);
/* A sentence on what its pods must have. */
const char *import_policy_advice(struct import *import, const struct import_network *network);
/* Adds the NetworkAttachmentDefinition that has Multus call vfplug for the policy, if it needs one.
 */
void import_policy_attachment(struct import *import, const struct import_network *network,
			      struct json *list);
