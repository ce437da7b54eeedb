/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* What NCCL and UCX are told, so that a job needs no settings of its own. On a shared RoCE port
 * they would take the first GID of the table, whoever's it is. The addresses that name the
 * workload's own come later than its variables, so they go in files. */

int rdma_libraries_variables(const struct workload *workload, struct labels *environment);
/* Into the directory that its containers have mounted. Nothing without a RoCE share. */
int rdma_libraries_write(const struct workload *workload, const char *directory,
			 struct error *error);
/* Adds "unsure_of_gid", the libraries that the files cannot tell, if there are any. */
void rdma_libraries_to_json(const struct workload *workload, struct json *object);
