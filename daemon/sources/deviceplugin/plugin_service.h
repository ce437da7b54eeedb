/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kube/grpc.h"

struct slots;
struct unit_list;

/* The methods that the kubelet calls on a device plugin. */

/* Answers the request, unless it is ListAndWatch. Returns whether it is. */
bool plugin_service_answer(struct slots *slots, const char *resource, struct grpc *grpc,
			   int32_t stream_id, const char *method, struct grpc_bytes request);
/* Sends the whole list on a stream of ListAndWatch. */
int plugin_service_publish(const struct unit_list *advertised, struct grpc *grpc,
			   int32_t stream_id);
