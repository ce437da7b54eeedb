/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/connection.h"
#include "kube/grpc.h"

/* A gRPC connection on a socket, on the loop. Start from zeroes. */
struct channel {
	struct grpc *grpc;
	struct connection connection; /* its deadline ends the channel */
	bool finished; /* a handler sets it to end the channel */
	void (*ended)(void *userdata, const char *why);
	void *userdata;
};

/* Takes the descriptor, whatever the result. `ended` comes from the loop, and must close it. */
int channel_open(struct channel *channel, struct loop *loop, int fd,
		 const struct grpc_handlers *handlers,
		 void (*ended)(void *userdata, const char *why), void *userdata);
void channel_close(struct channel *channel);
