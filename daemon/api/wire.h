/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "api/api.h"

struct buffer;
struct error;

/* The API's paths, and what its answers mean. No system calls. */

/* Appends the path and the selectors. -EINVAL: a name would lead to another path. */
int wire_add_path(struct buffer *path, const struct api_target *target);
void wire_add_parameter(struct buffer *path, const char *key, const char *value);
const char *wire_accept(bool metadata_only, bool is_list);

struct wire_action {
	char text[128];
};

/* As RBAC names it: "patch pods/status", "list leases.coordination.k8s.io". */
struct wire_action wire_action(const char *verb, const struct api_target *target);

/* The result of struct api_reply for a status of HTTP and its body, which may be NULL. */
int wire_result(unsigned status, const struct json *body, struct error *error);
/* Whether a 403 says that the namespace is being deleted, which no permission would mend. */
bool wire_namespace_is_ending(const struct json *body);

/* One page of a list. As a whole tree it would take 40 times its size, so the items are parsed one
 * at a time. */
struct wire_page {
	struct json *envelope; /* all but the items */
	const char *version; /* its resourceVersion */
	const char *next; /* its `continue`, or NULL on the last */
	const char *at, *end; /* the items that are left, in the text */
};

/* The text is borrowed. Clear the page after a failure too. */
int wire_page_open(struct wire_page *page, const char *text, size_t length, struct error *error);
/* 1 with an object that has a name, or 0 at the end. */
int wire_page_next(struct wire_page *page, struct json **ret, struct error *error);
void wire_page_clear(struct wire_page *page);

enum wire_event_type {
	WIRE_PUT,
	WIRE_DELETED,
	WIRE_BOOKMARK,
};

struct wire_event {
	struct json *whole;
	enum wire_event_type type;
	const struct json *object;
	const char *version;
};

/* One line of a watch. An ERROR gives its wire_result(), and -ESTALE whenever only a new list can
 * help. Clear the event after a failure too. */
int wire_event_parse(struct wire_event *event, const char *line, size_t length,
		     struct error *error);
void wire_event_clear(struct wire_event *event);
