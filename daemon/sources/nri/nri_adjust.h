/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "nri_api.pb-c.h"

struct container_edits;
struct source_context;
struct rpc;

/* Answers CreateContainer with what the edits holds, less what the container, which may be NULL,
 * sets itself. An empty edits gives an empty adjustment. */
void nri_adjust_answer(struct rpc *rpc, uint32_t stream_id, const struct source_context *context,
		       const Nri__Container *container, const struct container_edits *edits);
