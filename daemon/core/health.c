/* SPDX-License-Identifier: Apache-2.0 */
#include "core/health.h"

#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/address_state.h"
#include "core/attachment.h"
#include "kernel/ns/process.h"
#include "store/lease_nodes.h"
#include "core/carrier.h"
#include "core/device.h"
#include "core/request.h"

bool workload_has_nodes(const struct workload *workload)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		if (lease_nodes(workload->attachments[i]->lease).count > 0)
			return true;
	return false;
}

size_t damaged_leases_in(const struct core *core, uint64_t cookie)
{
	size_t count = 0;

	for (size_t i = 0; i < core->device_count; i++)
		count += core->devices[i]->lease_error &&
			 core->devices[i]->lease_error_cookie == cookie;
	return count;
}

static bool has_interface_problem(const struct workload *workload, struct error *reason)
{
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct attachment *attachment = workload->attachments[i];

		if (attachment->problem && request_covers(&workload->request, attachment->lease))
			return error_set(reason, true, "%s is lost: %s",
					 attachment->lease->settings.name, attachment->problem);
	}
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct attachment *attachment = workload->attachments[i];

		if (!request_covers(&workload->request, attachment->lease))
			continue;
		if (address_is_contested(attachment, reason))
			return true;
		if (attachment->drift.problem)
			return error_set(reason, true, "%s has drifted on its PF: %s",
					 attachment->lease->settings.name,
					 attachment->drift.problem);
		if (attachment->carrier.state == CARRIER_OFF)
			return error_set(reason, true, "%s has no carrier%s",
					 attachment->lease->settings.name,
					 carrier_cause(attachment));
	}
	/* What was stored stands until the interfaces have been looked at. */
	return workload->unchecked && workload->health.interface_problem &&
	       error_set(reason, true, "%s", workload->health.interface_problem);
}

static bool is_degraded(const struct workload *workload, struct error *reason)
{
	const struct health *health = &workload->health;

	if (has_interface_problem(workload, reason))
		return true;
	if (request_count_missing(workload) > 0)
		return error_set(reason, true, "the lease of one of its devices is damaged");
	if (workload->setbacks.count > 0)
		return error_set(reason, true, "%s", workload->setbacks.items[0].reason);
	if (workload->owner.late)
		return error_set(
			reason, true,
			"it got its interfaces late: its first containers may have started without them, and lack their variables%s and network-status.json",
			workload_has_nodes(workload) ? ", device nodes" : "");
	if (health->unedited_count > 0)
		return error_set(reason, true, "its container %s started without %s; restart it",
				 health->unedited[0].id,
				 workload_has_nodes(workload)
					 ? "the device nodes"
					 : "its variables and network-status.json");
	return health->nodes_changed &&
	       error_set(
		       reason, true,
		       "its device nodes have changed since its containers started; restart them");
}

enum workload_state workload_state(const struct workload *workload, struct error *reason)
{
	reason->message[0] = '\0';
	if (workload_is_releasing(workload))
		return WORKLOAD_STATE_RELEASING;
	if (workload_is_running(workload))
		return is_degraded(workload, reason) ? WORKLOAD_STATE_DEGRADED
						     : WORKLOAD_STATE_READY;
	/* It stays failed while it is tried again. */
	if (workload->reason)
		return error_set(reason, WORKLOAD_STATE_FAILED, "%s", workload->reason);
	return WORKLOAD_STATE_ATTACHING;
}

int health_add_unedited(struct workload *workload, const char *container, pid_t pid)
{
	struct health *health = &workload->health;
	struct process_ref process = { .pid = pid };
	int pidfd = pid ? process_open(pid, &process.start_ticks) : -1;

	fd_close(&pidfd);
	TEXT_COPY(process.id, container);
	health_remove_unedited(workload, process.id);
	if (ARRAY_APPEND(health->unedited, health->unedited_count, process) < 0)
		return -ENOMEM;
	workload_store(workload);
	return 0;
}

void health_remove_unedited(struct workload *workload, const char *container)
{
	struct health *health = &workload->health;

	for (size_t i = health->unedited_count; i-- > 0;)
		if (text_equal(health->unedited[i].id, container)) {
			ARRAY_REMOVE(health->unedited, health->unedited_count, i);
			workload->file_stale = true;
			core_schedule(workload->core);
		}
}

int workload_store(struct workload *workload)
{
	struct core *core = workload->core;
	/* It borrows all but the tokens. */
	struct workload_file file = { workload->owner, workload->request, workload->health, { 0 } };
	struct error error = { "out of memory" };
	int r = 0;

	workload->file_stale = false;
	if (workload->phase == WORKLOAD_ENDING || workload_is_reserved(workload))
		return 0;
	for (size_t i = 0; r == 0 && i < workload->attachment_count; i++)
		r = strv_add(&file.tokens, workload->attachments[i]->lease->token);
	if (r == 0)
		r = workload_file_save(core->paths.runtime_dir, core->boot_id, &file, &error);
	strv_clear(&file.tokens);
	workload->file_stale = r < 0;
	if (r < 0 && log_allowed(&core->store_error_logged_usec))
		log_about(LOG_WARNING, owner_title(&workload->owner).text, NULL,
			  "a restart would forget its state: %s", error.message);
	return r;
}

static bool has_unchecked_interface(const struct workload *workload)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		if (!workload->attachments[i]->checked)
			return true;
	return false;
}

void health_advance(struct core *core)
{
	int r = 0;

	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];
		char **stored = &workload->health.interface_problem;
		struct error now;

		now.message[0] = '\0';
		/* Only here, where the carriers are up to date with the checks. */
		workload->unchecked = workload->unchecked && has_unchecked_interface(workload);
		if (workload_is_running(workload))
			has_interface_problem(workload, &now);
		if (!text_equal(*stored ?: "", now.message)) {
			text_replace(stored, now.message[0] ? now.message : NULL);
			workload->file_stale = true;
		}
		/* But for a directory in one file's place, what fails one write fails them all. */
		if (workload->file_stale && (r == 0 || r == -EISDIR))
			r = workload_store(workload);
	}
}
