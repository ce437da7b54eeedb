/* SPDX-License-Identifier: Apache-2.0 */
#include "core/attachment_list.h"

#include "attach/lease_op.h"
#include "base/array.h"
#include "base/text.h"
#include "core/device.h"
#include "core/workload.h"
#include "store/lease_file.h"

#define KEPT_LABEL_LENGTH 253

/* A reload may ask for other labels on the metrics, so more are kept than are asked for now. */
int attachment_keep_labels(const struct workload *workload, struct labels *kept)
{
	const struct strv *wanted = &workload->core->config->metrics_pod_labels;

	for (size_t i = 0; i < workload->request.labels.count; i++) {
		const struct label *label = &workload->request.labels.items[i];
		const bool fits = kept->count < LEASE_LABELS_MAX &&
				  strlen(label->key) <= KEPT_LABEL_LENGTH &&
				  strlen(label->value) <= KEPT_LABEL_LENGTH;

		if ((fits || strv_contains(wanted, label->key)) &&
		    labels_set(kept, label->key, label->value) < 0)
			return -ENOMEM;
	}
	return 0;
}

struct attachment *attachment_new(struct core *core, struct device *device,
				  struct workload *workload, struct lease **lease)
{
	CLEANUP(pointer_free) char *title = strdup(owner_title(&(*lease)->owner).text);
	struct attachment *attachment = malloc(sizeof(*attachment));

	if (!title || !attachment ||
	    (workload && !ARRAY_ADD(workload->attachments, workload->attachment_count))) {
		free(attachment);
		lease_free(lease);
		return NULL;
	}
	*attachment = (struct attachment){
		.core = core,
		.device = device,
		.workload = workload,
		.lease = TAKE_PTR(*lease),
		.title = TAKE_PTR(title),
		.nsid = -1,
	};
	if (workload)
		workload->attachments[workload->attachment_count - 1] = attachment;
	*(device->attachment ? &device->next : &device->attachment) = attachment;
	core_schedule(core);
	return attachment;
}

void attachment_leave_workload(struct attachment *attachment)
{
	struct workload *workload = TAKE_PTR(attachment->workload);

	for (size_t i = 0; workload && i < workload->attachment_count; i++)
		if (workload->attachments[i] == attachment)
			ARRAY_REMOVE(workload->attachments, workload->attachment_count, i);
}

void attachment_free(struct attachment *attachment)
{
	struct device *device;

	if (!attachment)
		return;
	device = attachment->device;
	if (device->attachment == attachment)
		device->attachment = device->next;
	device->next = NULL;
	attachment_leave_workload(attachment);
	if (attachment->state != ATTACHMENT_RESERVED)
		OBSERVERS_NOTIFY(&attachment->core->observers, released, attachment->lease);
	address_table_remove(&attachment->core->addresses, attachment->lease);
	lease_free(&attachment->lease);
	lease_op_free(&attachment->op);
	free(attachment->title);
	free(attachment->problem);
	free(attachment->drift.problem);
	strv_clear(&attachment->changes.addresses);
	free(attachment);
}

int attachment_recover(struct core *core, struct device *device, struct workload *workload,
		       struct lease **lease)
{
	struct attachment *attachment = attachment_new(core, device, workload, lease);

	if (!attachment ||
	    address_table_add(&core->addresses, attachment->lease, ADDRESS_UNCHECKED, NULL) < 0)
		return -ENOMEM;
	if (attachment->lease->phase != LEASE_QUARANTINED) {
		attachment_transition(attachment, workload ? ON_RECOVERED : ON_RECOVERED_ORPHANED);
		return 0;
	}
	attachment_transition(attachment, ON_RECOVERED_QUARANTINED);
	return text_replace(&attachment->problem,
			    "it was before the restart, and is being tried again");
}

void attachment_release(struct attachment *attachment)
{
	core_schedule(attachment->core);
	if (attachment->state == ATTACHMENT_RESERVED) {
		attachment_free(attachment);
		return;
	}
	attachment_transition(attachment, attachment->op ? ON_RELEASE_DURING_JOB : ON_RELEASE);
	if (attachment->state == ATTACHMENT_CANCELLING)
		attachment->op->cancelled = true;
}

void attachment_save_owner(struct attachment *attachment)
{
	struct lease *lease = attachment->lease;

	if (!attachment->save_wanted || attachment_is_leaving(attachment) || attachment->op)
		return;
	/* A call's lease is older than its workload's labels. */
	if ((!lease->call || attachment_keep_labels(attachment->workload, &lease->labels) == 0) &&
	    owner_assign(&lease->owner, &attachment->workload->owner) == 0 &&
	    text_replace(&attachment->title, owner_title(&lease->owner).text) == 0 &&
	    (!lease->baseline ||
	     lease_file_save(attachment->core->paths.runtime_dir, lease, NULL) == 0))
		attachment->save_wanted = false;
}
