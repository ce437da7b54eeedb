/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct config;
struct json;

/* The parts that the printed Kubernetes objects share. They are incomplete without memory. */

void object_add_buffer(struct json *object, const char *key, const struct buffer *text);
/* Appends {name}, and returns it. */
struct json *object_add_named(struct json *array, const char *name);
void object_add_expression(struct json *array, const char *name, const char *expression);
/* Appends one of a policy's resourceRules, for version v1 of the group. */
void object_add_rule(struct json *rules, const char *group, const char *operation,
		     const char *resource);

/* These append a policy and its binding, and return the policy's spec. */

/* For new pods with a network of their own. Its variables are what demand.h's conditions need. */
struct json *object_add_mutating(struct json *items, const char *name, const char *api_version,
				 const struct config *all_nodes, struct json **ret_variables);
struct json *object_add_validating(struct json *items, const char *name);

/* Gives a mutating policy's spec its JSON patch. */
void object_add_mutation(struct json *spec, const struct buffer *cel);
