/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kube/server.h"
#include "sources/dra/claims.h"

/* The health of the prepared claims' devices, which the kubelet shows in their pods' status. */

/* Start from zeroes. */
struct health_feed {
	uint32_t hash; /* of what was sent */
	uint64_t due_usec; /* 0: at once */
};

/* Sends it to those that watch, if it has changed or is about to expire. */
void health_feed_advance(struct health_feed *feed, const struct claims *claims,
			 struct server *server);
