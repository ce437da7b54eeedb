/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* What a container is given with its devices: variables, device nodes, and a directory under pods/
 * in the runtime directory with network-status.json. The directory is what gets mounted, so that
 * the file can be replaced. */

/* As core_brief(). `container` may be NULL. */
int briefing_give(struct workload *workload, const char *container, struct briefing *ret,
		  struct error *error);
/* Whether the container that shows this receipt was given what the workload has now. The workload
 * may be NULL. */
int briefing_check_receipt(const struct workload *workload, const char *receipt,
			   struct error *error);
/* The reservation that a receipt names, or 0. Accepts NULL. */
uint64_t briefing_reservation(const char *receipt);

/* briefing_variables.c */
int briefing_variables(const struct workload *workload, struct labels *environment);

/* briefing_file.c. Writes the file, if the workload's containers can see it. */
int briefing_publish(const struct workload *workload, struct error *error);
/* Gives the path to mount, after writing the file if need be, or leaves NULL. */
int briefing_directory(const struct workload *workload, char **ret, struct error *error);
void briefing_withdraw(const struct workload *workload);
/* Removes the directories of workloads that ended while the daemon was down. */
void briefing_prune(const struct core *core);
