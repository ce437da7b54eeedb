/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct error;
struct node;

/* One YAML file as nodes, within the limits on size and depth, with merge keys applied. */
struct document {
	char *file;
	const struct node *root; /* NULL: the file has no content */
	struct sized_node **nodes;
	size_t node_count;
};

/* Fills a zeroed document. Clear it after a failure too. */
int document_parse(struct document *document, const char *file, const char *bytes, size_t length,
		   struct error *error);
void document_clear(struct document *document);
