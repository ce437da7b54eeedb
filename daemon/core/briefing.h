/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* What a pod is told of its devices: variables, and pods/COOKIE/network-status.json in the runtime
 * directory. The directory is what gets mounted, so that the file can be replaced. */

/* Writes the file, if the workload is a pod. */
int briefing_publish(const struct workload *workload, struct error *error);
void briefing_withdraw(const struct workload *workload);
/* Removes the directories of pods that ended while the daemon was down. */
void briefing_prune(const struct core *core);
