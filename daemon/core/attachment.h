/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* The life of a lease on the loop: which job it needs next, and what that job's result means. */

/* Takes the lease, also when it fails. It queues behind the device's attachment, if there is one.
 */
struct attachment *attachment_new(struct core *core, struct device *device,
				  struct workload *workload, struct lease **lease);
/* Forgets it, and changes nothing in the kernel or on disk. Accepts NULL. */
void attachment_free(struct attachment *attachment);

/* Takes up a lease that is attached already. */
int attachment_adopt(struct attachment *attachment);
/* Has it released. One that has not begun is freed at once. */
void attachment_release(struct attachment *attachment);
/* Its device has turned up on the host, or has come or gone. */
void attachment_recheck(struct attachment *attachment);
/* Stores a changed owner. While a job has the lease, attachment_advance() does so afterwards. */
void attachment_save_owner(struct attachment *attachment);

/* Starts the job that the device's attachment needs, if any. */
void attachment_advance(struct device *device);
