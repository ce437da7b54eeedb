/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct config;
struct core;
struct error;
struct inspection;
struct json;
struct strv;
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
/* Closes a pool, a PF or a device to new workloads, or opens it. The result gets its
 * "kind", and when it is closed the rest of its entry in the status. */
int core_cordon(struct core *core, const char *name, bool closed, struct json *result,
		struct error *error);
/* Appends a line for each PF whose VFs cannot be made as that config asks until it has drained
 * (num_vfs.c). */
int core_list_num_vfs_waits(const struct core *core, const struct config *config,
			    struct strv *lines);
/* As plan_explain(), with the devices as they are. */
int core_explain(const struct core *core, const struct subject *subject, struct json *result);

/* drift.c. Has that leased VF's settings, or with NULL all, compared and put back now. Gives a
 * subject for WAIT_RELEASED, or NULL if there is no such VF. */
const void *core_repair_drift(struct core *core, const char *name);
/* Then appends the ids of those that have been put back since. Fails for one that is still wrong.
 */
int core_list_drift_repairs(const struct core *core, const char *name, uint64_t since_usec,
			    struct json *ids, struct error *error);

/* Starts reading one workload from the kernel. It is the subject of a WAIT_ATTACHED. */
int core_inspect(struct core *core, const char *name, struct inspection **ret, struct error *error);
/* inspection.c. After that wait: the workload in the shape of docs/control.md. */
struct json *inspection_take(struct inspection *inspection);
/* At any time. */
void inspection_free(void *inspection);

/* Asks for a scan that begins after this call. Returns a subject for WAIT_ATTACHED (scanner.c). */
const void *core_rescan(struct core *core);

/* What a reload to that config would do to devices and workloads, in the shape of docs/control.md
 * (preview.c). */
void core_preview(const struct core *core, const struct config *config, struct json *result);
