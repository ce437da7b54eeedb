/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct error;
struct node;

/* One YAML file as nodes, within the limits on size and depth, with merge keys applied. */
struct document {
	char *file;
	const struct node *root; /* NULL: the file has no content */
	const struct node **roots; /* from document_parse_all(): each document that has content */
	size_t root_count;
	struct sized_node **nodes;
	size_t node_count;
};

/* Fills a zeroed document. Clear it after a failure too. */
int document_parse(struct document *document, const char *file, const char *bytes, size_t length,
		   struct error *error);
/* The same for a file that may hold several documents. The limits are for all of them together. */
int document_parse_all(struct document *document, const char *file, const char *bytes,
		       size_t length, struct error *error);
void document_clear(struct document *document);
