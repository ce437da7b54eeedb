/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kube/grpc.h"

struct books;

#define POD_LIST_METHOD "/v1.PodResourcesLister/List"

/* Reads the kubelet's answer into empty books, which are the caller's to clear in any case. */
int pod_list_read(struct grpc_bytes response, struct books *books, struct error *error);
