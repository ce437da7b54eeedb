/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct config;
struct error;
struct interface;
struct json;
struct policy;
struct pool;
struct strv;
struct buffer;

/* The hyphen is last, where a bracket expression takes it as itself. */
#define DNS_LABEL_ALPHABET "abcdefghijklmnopqrstuvwxyz0123456789-"

/* What pods are to request of the device plugin, by policy. */
struct demands {
	struct demand {
		char *policy; /* its name, escaped */
		char *condition; /* CEL, over `request` and `variables.labels` */
		struct amount {
			char *resource; /* a CEL string */
			uint64_t count;
		} * amounts;
		size_t amount_count;
	} * items;
	size_t count;
};

/* Leaves out the policies that no pod can match, or that need no request. All texts are printable
 * ASCII. The config may hold the files of several nodes: a name that repeats counts once.
 * -EINVAL: its definitions differ in what a pod would request. Clear them after a failure too. */
int demands_of_config(const struct config *config, struct demands *demands, struct strv *warnings,
		      struct error *error);
void demands_clear(struct demands *demands);

/* -EINVAL: no file has the interface's pool, or it uses DRA on some nodes only. */
int demand_find_pool(const struct config *config, const struct interface *interface,
		     const struct pool **ret, struct error *error);
/* The error for a policy whose definitions differ. */
int demand_differs(const struct policy *policy, struct error *error);

/* Appends a regular expression, without anchors, that matches the same names of Kubernetes
 * namespaces as fnmatch() does with the glob. It has only letters, digits and "-[].*". If the glob
 * can match no such name, it returns false and appends nothing. */
bool glob_to_regex(const char *glob, struct buffer *output);

void cel_add_string(struct buffer *cel, const char *text);
/* Appends the condition that the request's namespace matches one of the globs. Returns whether any
 * namespace can. */
bool cel_add_namespaces(struct buffer *cel, const struct strv *globs);
/* The same for a policy's globs and its namespaceSelector. */
bool cel_add_admitted(struct buffer *cel, const struct policy *policy);
/* The same for a policy's whole match, with the pod's labels in `variables.labels`. */
bool cel_add_matched(struct buffer *cel, const struct policy *policy);
/* Appends the variable that those conditions need, if any does. */
void cel_add_variables(struct json *variables, const struct config *config);
