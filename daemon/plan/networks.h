/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct error;
struct iface_request;
struct json;
struct strv;

/* The annotation with which a pod asks Multus for networks. -EINVAL: it is malformed. -EPERM: it
 * asks for what is not allowed. The messages leave it to the caller to name the annotation. */

/* Gives an array of its entries, whichever form it has. Each is an object with a "name". */
int networks_parse(const char *text, struct json **ret, struct error *error);

struct network_title {
	char text[512];
};

/* "NAMESPACE/NAME", for a pod in that namespace. */
struct network_title networks_title(const struct json *entry, const char *namespace);
/* Whether one of the globs of match.networks stands for the entry. */
bool networks_match(const struct strv *globs, const struct json *entry, const char *namespace);

/* Gives the interface the entry's name, and whatever else the entry asks for. */
int networks_apply(const struct json *entry, struct iface_request *iface, struct error *error);
