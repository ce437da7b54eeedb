/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/attachment.h"

/* Making and ending attachments, which their devices and their workloads list. */

/* Takes the lease, also when it fails. It queues behind the device's attachment, if there is one.
 */
struct attachment *attachment_new(struct core *core, struct device *device,
				  struct workload *workload, struct lease **lease);
/* The same for a stored lease. Without a workload, it is to be released. */
int attachment_recover(struct core *core, struct device *device, struct workload *workload,
		       struct lease **lease);
/* Forgets it, and changes nothing in the kernel or on disk. Accepts NULL. */
void attachment_free(struct attachment *attachment);

/* Has it released. One that has not begun is freed at once. */
void attachment_release(struct attachment *attachment);
/* Its workload need not wait for it any longer. */
void attachment_leave_workload(struct attachment *attachment);
/* Stores a changed owner. While a job has the lease, attachment_advance() does so afterwards. */
void attachment_save_owner(struct attachment *attachment);
/* Adds those of the workload's labels that a lease keeps. */
int attachment_keep_labels(const struct workload *workload, struct labels *kept);
