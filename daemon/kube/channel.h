/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kube/grpc.h"

struct loop;

/* A gRPC connection on a socket, on the loop. Start from zeroes. */
struct channel {
	struct grpc *grpc;
	int fd;
	struct watch *io;
	struct watch *deadline; /* for the owner to arm; it ends the channel */
	bool finished; /* a handler sets it to end the channel */
	void (*ended)(void *userdata, const char *why);
	void *userdata;
};

/* Takes the descriptor, whatever the result. `ended` comes from the loop, and must close it. */
int channel_open(struct channel *channel, struct loop *loop, int fd,
		 const struct grpc_handlers *handlers,
		 void (*ended)(void *userdata, const char *why), void *userdata);
/* Sends what has been queued outside a handler. */
void channel_flush(const struct channel *channel);
void channel_close(struct channel *channel);
