/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/buffer.h"
#include "json_span.h"

#define CONTAINER_NAME_SIZE 256

struct error;

/* What an engine knows of a container and does not tell hooks. Start from zeroes. */
struct container_info {
	struct buffer labels; /* a JSON object of strings on one line; empty: not known */
	char name[CONTAINER_NAME_SIZE]; /* empty: not known */
};

/* An absent value or null is no labels. A name that is no string, or too long, is left out. */
int container_info_set(struct container_info *info, struct json_span labels, struct json_span name,
		       struct error *error);
/* Absent while they are not known. */
struct json_span container_info_labels(const struct container_info *info);
void container_info_clear(struct container_info *info);
