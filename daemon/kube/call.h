/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kube/grpc.h"

struct loop;

/* One gRPC call to a Unix socket, on a connection of its own and under a deadline. */
struct call;

struct call_target {
	const char *socket_path;
	const char *method;
	/* Comes once, from the loop, and may free the call. `failure` is NULL after success. */
	void (*done)(void *userdata, const char *failure, struct grpc_bytes response);
	void *userdata;
};

/* Fails as connect() does if nothing listens. */
int call_start(struct loop *loop, const struct call_target *target, const ProtobufCMessage *request,
	       struct call **ret);
void call_free(struct call **call);
