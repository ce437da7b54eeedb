/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "kube/channel.h"

/* gRPC on a Unix socket, for the kubelet to call. */

/* The kubelet makes one. */
#define SERVER_PEERS_MAX 4

struct server_peer {
	struct server *server;
	struct channel channel;
	int32_t watch_id; /* its stream that stays open, or 0 */
	uint64_t accepted_usec; /* 0: there is no connection */
};

struct server {
	/* The caller sets these, and zeroes the rest. */
	struct loop *loop;
	char path[PATH_MAX];
	uint64_t watch_timeout_usec; /* ends a connection that does not watch; 0: never */
	void (*request)(void *userdata, struct server_peer *peer, int32_t stream_id,
			const char *method, struct grpc_bytes message);
	/* A stream has ended, or with 0 the connection. May be NULL. */
	void (*closed)(void *userdata, const struct server_peer *peer, int32_t stream_id);
	void *userdata;

	struct watch *listener; /* NULL: it does not listen */
	int fd;
	struct stat file; /* of the socket, to tell it from one that has replaced it */
	struct server_peer peers[SERVER_PEERS_MAX];
};

/* Whether the socket at its path is its own. */
bool server_is_there(const struct server *server);
/* Listens, anew if the socket has been removed or replaced. Call it again from time to time. */
int server_listen(struct server *server);
void server_close(struct server *server);

/* Makes the stream the peer's watch, or refuses it if there is one. */
bool server_accept_watch(struct server_peer *peer, int32_t stream_id);
bool server_is_watched(const struct server *server);
