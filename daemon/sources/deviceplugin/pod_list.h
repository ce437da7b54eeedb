/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kube/grpc.h"

struct pod_resources;

#define POD_LIST_METHOD "/v1.PodResourcesLister/List"

/* Reads the kubelet's answer into an empty `pods`, which is the caller's to clear in any case. */
int pod_list_read(struct grpc_bytes response, struct pod_resources *pods, struct error *error);
