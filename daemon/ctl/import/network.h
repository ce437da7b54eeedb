/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/import/source.h"

struct import;
struct import_pool;

enum network_kind {
	NETWORK_OF_OPERATOR, /* SriovNetwork */
	NETWORK_OF_MULTUS, /* NetworkAttachmentDefinition */
};

/* It is read once all pools are known, because what it can keep depends on its pool. */
struct import_network {
	enum network_kind kind;
	struct source_value metadata;
	struct source_value spec;

	/* From import_network_convert(). */
	const char *name;
	const char *namespace;
	const char *label;
	const struct import_pool *pool;
	struct json *policy; /* NULL: nothing of it is kept */
	bool left_out; /* the policy is written as a comment */
};

void import_network_add(struct import *import, enum network_kind kind,
			const struct source_value *metadata, const struct source_value *spec);
void import_network_convert(struct import *import, struct import_network *network);
/* Fills in a policy, and returns its one interface. */
struct json *import_policy_write(struct json *policy, const char *name, const char *namespace,
				 const char *label, const char *pool);
/* The key of the label that asks for a network of this name. */
const char *import_label(struct reader *reader, const char *name);
