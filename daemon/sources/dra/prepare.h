/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kube/server.h"
#include "sources/dra/claims.h"

/* The kubelet's calls to prepare and unprepare claims, from their arrival to their answers. */

struct preparer {
	/* The caller sets these two, and zeroes the rest. */
	const struct source_context *context;
	struct claims *claims;

	struct batch **batches;
	size_t count;
};

void preparer_take(struct preparer *preparer, struct server_peer *peer, int32_t stream_id,
		   bool unprepare, struct grpc_bytes request);
/* Nobody waits any more for the answer on that stream, or with 0 on any. */
void preparer_cancel(struct preparer *preparer, const struct server_peer *peer, int32_t stream_id);
/* Call it every second, and after each change. `published`: the slices tell all that is known. */
void preparer_advance(struct preparer *preparer, bool published);
/* Only the prepares, which do not depend on the slices. */
void preparer_advance_prepares(struct preparer *preparer);
/* After the last connection has been cancelled. */
void preparer_close(struct preparer *preparer);
