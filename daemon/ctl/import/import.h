/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/buffer.h"
#include "base/strv.h"
#include "ctl/import/source.h"

/* From the files of other SR-IOV and RDMA tools to a configuration. Nothing here does I/O. */

/* How a pod asks for an imported network. */
enum import_match {
	IMPORT_BY_LABEL,
	IMPORT_BY_ANNOTATION, /* Multus's, without Multus */
	IMPORT_THROUGH_MULTUS,
};

/* Start from zeroes, and set `reader.error`. */
struct import {
	struct reader reader;
	const char *prefix; /* for SR-IOV resources that name none. NULL: the input tells */
	enum import_match match;

	const char *plugin_prefix; /* from the device plugin's DaemonSet */
	bool has_nvidia_objects;
	struct import_pool *pools;
	size_t pool_count;
	size_t selector_count;
	struct import_network *networks;
	size_t network_count;
	struct import_range *ranges;
	size_t range_count;
	bool shares_addresses; /* among the nodes, which takes the API */

	/* From import_finish(), as is `reader.notes`. Both forms have been loaded as a check. */
	struct buffer yaml;
	struct json *config;
	struct json *attachments; /* for IMPORT_THROUGH_MULTUS */
	struct strv labels; /* for each policy, a sentence on what its pods must carry */
};

/* `file` stands for the bytes in messages. */
int import_add(struct import *import, const char *file, const char *bytes, size_t length);
int import_finish(struct import *import);
void import_clear(struct import *import);
