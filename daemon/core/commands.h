/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct core;
struct error;
struct json;
struct subject;
struct workload;

/* What an operator asks of the core. A callback comes before its subject is changed, so that it
 * can wait for that. Its error ends the command. */

/* Releases the devices of the workloads of that name, or with NULL of all. */
int core_detach(struct core *core, const char *name,
		int (*each)(void *userdata, struct workload *workload, const char *title),
		void *userdata, struct error *error);
/* -EBUSY: a device whose lease is damaged is still in a workload. */
int core_check_all_detached(const struct core *core, struct error *error);
/* Tries to end the quarantine of that device, or with NULL of all. WAIT_RELEASED on the subject
 * gives the outcome. */
int core_repair(struct core *core, const char *name,
		int (*each)(void *userdata, const void *subject, const char *id), void *userdata,
		struct error *error);
/* Closes a pool or a device to new workloads, or opens it (cordon.c). `ret_kind` gets "pool" or
 * "device". */
int core_cordon(struct core *core, const char *target, bool closed, const char **ret_kind,
		struct error *error);
/* As plan_explain(), with the devices as they are. */
int core_explain(const struct core *core, const struct subject *subject, struct json *result);
