/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* What a container is given with its devices: variables, device nodes, and a directory under pods/
 * in the runtime directory with network-status.json. The directory is what gets mounted, so that
 * the file can be replaced. */

/* Whether the container that shows this receipt was given what the workload has now. The workload
 * may be NULL. */
int receipt_check(const struct workload *workload, const char *receipt, struct error *error);
/* The reservation that a receipt names, or 0. Accepts NULL. */
uint64_t receipt_reservation(const char *receipt);

/* container_variables.c */
int container_variables(const struct workload *workload, struct labels *environment);

/* network_status.c. Writes the file, if the workload's containers can see it. */
int network_status_write(const struct workload *workload, struct error *error);
/* The same, where a failure stops nothing. Each pass then tries again, up to the first failure. */
void network_status_update(struct workload *workload);
void network_status_advance(struct core *core);
/* Gives the path to mount, after writing the file if need be, or leaves NULL. */
int network_status_directory(const struct workload *workload, char **ret, struct error *error);
void network_status_remove(const struct workload *workload);
/* Removes the directories of workloads that ended while the daemon was down. */
void network_status_prune(const struct core *core);
