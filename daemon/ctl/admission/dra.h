/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct config;
struct error;
struct json;
struct strv;

/* Reads names that commas or white space separate. -EINVAL: one is no namespace's. */
int dra_read_namespaces(const char *list, struct strv *namespaces, struct error *error);

/* Appends the DeviceClasses of all nodes' pools that use DRA, the claim templates of `config`, and
 * the admission policies. Templates go to the namespaces that a policy names, and to those of
 * `namespaces` that it matches. The items are incomplete without memory. */
int dra_add_objects(struct json *items, const struct config *config, const struct config *all_nodes,
		    const struct strv *namespaces, const char *api_version, struct strv *warnings,
		    struct error *error);
