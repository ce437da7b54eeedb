/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kube/rpc_message.h"
#include "sources/nri/frames.h"

/* Protobuf messages in ttrpc's envelope. A failure to send sticks in frames.output_error. */
struct rpc {
	struct frames frames;
	/* There is new output. It must not free anything. */
	void (*wake)(void *userdata);
	void *userdata;
};

/* gRPC's status codes. */
enum rpc_code {
	RPC_UNKNOWN = 2,
	RPC_UNIMPLEMENTED = 12,
};

void rpc_call(struct rpc *rpc, uint32_t stream_id, const char *service, const char *method,
	      const ProtobufCMessage *payload);
/* A NULL payload is the empty message. */
void rpc_answer(struct rpc *rpc, uint32_t stream_id, const ProtobufCMessage *payload);
/* Puts "vfplug: " before the message. */
void rpc_refuse(struct rpc *rpc, uint32_t stream_id, enum rpc_code code, const char *message);
