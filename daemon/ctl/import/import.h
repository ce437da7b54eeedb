/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/buffer.h"
#include "base/strv.h"
#include "ctl/import/source.h"

/* From the files of other SR-IOV and RDMA tools to a configuration. Nothing here does I/O. */

/* Start from zeroes, and set `reader.error`. */
struct import {
	struct reader reader;
	const char *prefix; /* for SR-IOV resources that name none. NULL: each tool's default */
	struct import_pool *pools;
	size_t pool_count;
	size_t selector_count;
	struct import_network *networks;
	size_t network_count;

	/* From import_finish(), as is `reader.notes`. Both forms have been loaded as a check. */
	struct buffer yaml;
	struct json *config;
	struct strv labels; /* for each policy, a sentence on what its pods must carry */
};

/* `file` stands for the bytes in messages. */
int import_add(struct import *import, const char *file, const char *bytes, size_t length);
int import_finish(struct import *import);
void import_clear(struct import *import);
