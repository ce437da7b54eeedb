/* SPDX-License-Identifier: Apache-2.0 */
#include "core/workload.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "core/allocator.h"
#include "core/carrier.h"
#include "core/device.h"
#include "core/liveness.h"
#include "store/lease_nodes.h"
#include "core/attachment.h"

struct workload *workload_new(struct core *core, const struct source_type *source)
{
	struct workload *workload = malloc(sizeof(*workload));

	if (!workload || !ARRAY_ADD(core->workloads, core->workload_count)) {
		free(workload);
		return NULL;
	}
	*workload = (struct workload){ .core = core, .source = source, .netns = NETNS_NONE };
	TEXT_COPY(workload->owner.source, source->name);
	workload->owner.is_pod = workload_is_pod(workload);
	core->workloads[core->workload_count - 1] = workload;
	return workload;
}

void workload_free(struct workload *workload)
{
	struct core *core = workload->core;

	for (size_t i = core->workload_count; i-- > 0;)
		if (core->workloads[i] == workload) {
			ARRAY_REMOVE(core->workloads, core->workload_count, i);
			break;
		}
	allocators_forget(core, &workload->owner);
	liveness_clear(workload);
	strv_clear(&workload->missing_edits);
	netns_close(&workload->netns);
	owner_clear(&workload->owner);
	labels_clear(&workload->labels);
	labels_clear(&workload->annotations);
	free(workload->attachments);
	free(workload->unsupported);
	free(workload->reported.message);
	free(workload->reason);
	free(workload->unreleased);
	free(workload);
}

void core_devices_freed(struct core *core)
{
	workloads_retry(core, true);
}

void workloads_retry(struct core *core, bool only_for_lack)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (workload->lacks_devices ||
		    (!only_for_lack && workload->phase == WORKLOAD_FAILED))
			workload->retry_wanted = true;
	}
	core_schedule(core);
}

void workload_report_failure(struct workload *workload, int code, const char *step,
			     const char *message, bool try_another)
{
	core_schedule(workload->core);
	if (workload->reported.code)
		return;
	workload->failed_step = step;
	workload->reported.code = code;
	workload->reported.try_another = try_another;
	text_replace(&workload->reported.message, message);
}

struct netns_path workload_netns_path(const struct workload *workload)
{
	const struct owner *owner = &workload->owner;
	struct netns_path path = { "" };
	uint64_t inode;

	if (owner->liveness_path)
		TEXT_COPY(path.text, owner->liveness_path);
	else if (workload->process_watch_count > 0)
		TEXT_FORMAT(path.text, "/proc/%d/ns/net", owner->processes[0].pid);
	if (netns_inode(path.text, &inode) < 0 || inode != workload->netns.inode)
		path.text[0] = '\0';
	return path;
}

bool workload_is_pod(const struct workload *workload)
{
	return workload->source->flags & SOURCE_PODS;
}

bool workload_is_ending(const struct workload *workload)
{
	return workload->phase == WORKLOAD_RELEASING && !workload->stays_known;
}

bool workload_is_reserved(const struct workload *workload)
{
	return workload->owner.netns_cookie == 0;
}

bool workload_has_nodes(const struct workload *workload)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		if (lease_nodes(workload->attachments[i]->lease).count > 0)
			return true;
	return false;
}

struct subject workload_subject(const struct workload *workload)
{
	return (struct subject){
		.namespace = workload->owner.namespace,
		.labels = &workload->labels,
		.annotations = &workload->annotations,
		.numa_nodes = workload->numa_nodes,
		.numa_unknown = workload_is_pod(workload)
					? "a pod's CPUs are known only through sources.kubelet"
					: "it has no process whose CPUs could be read",
	};
}

bool workload_is_listed(const struct workload *workload)
{
	if (workload->phase == WORKLOAD_RELEASING)
		return workload->attachment_count > 0;
	return workload->phase != WORKLOAD_IDLE;
}

struct workload *workload_find(const struct core *core, const struct source_type *source,
			       const char *id)
{
	struct workload *ending = NULL;

	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];
		const struct owner *owner = &workload->owner;

		if (workload->source != source || !text_equal(owner->id, id))
			continue;
		if (!workload_is_ending(workload))
			return workload;
		ending = workload;
	}
	return ending;
}

const char *core_workload_awaits(const struct core *core, const struct source_type *source,
				 const char *id)
{
	const struct workload *workload = workload_find(core, source, id);

	return workload ? workload->awaited : NULL;
}

struct workload *workload_in_netns(const struct core *core, uint64_t cookie)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (workload->owner.netns_cookie == cookie && !workload_is_ending(workload))
			return workload;
	}
	return NULL;
}

static struct workload *workload_holding(const struct core *core, const char *netns_path)
{
	uint64_t inode;

	if (netns_inode(netns_path, &inode) < 0)
		return NULL;
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (workload->netns.fd >= 0 && workload->netns.inode == inode &&
		    !workload_is_reserved(workload) && !workload_is_ending(workload))
			return workload;
	}
	return NULL;
}

static bool any_is_idle(const struct core *core)
{
	for (size_t i = 0; i < core->workload_count; i++)
		if (core->workloads[i]->phase == WORKLOAD_IDLE)
			return true;
	return false;
}

struct workload *workload_at(const struct core *core, const char *netns_path)
{
	CLEANUP(netns_close) struct netns netns = NETNS_NONE;
	struct workload *holder = workload_holding(core, netns_path);

	/* Reading the cookie takes a thread. */
	if (holder || !any_is_idle(core))
		return holder;
	return netns_open(netns_path, &netns) == 0 ? workload_in_netns(core, netns.cookie) : NULL;
}

struct workload *workload_of_process(const struct core *core, pid_t pid)
{
	char path[64];

	TEXT_FORMAT(path, "/proc/%d/ns/net", pid);
	return workload_at(core, path);
}

const struct device *workload_damaged_device(const struct core *core, uint64_t cookie, size_t n)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->lease_error && device->lease_error_cookie == cookie && n-- == 0)
			return device;
	}
	return NULL;
}

static enum workload_state state_when_ready(const struct workload *workload, struct error *reason)
{
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct attachment *attachment = workload->attachments[i];

		if (attachment->problem)
			return error_set(reason, WORKLOAD_STATE_DEGRADED, "%s is lost: %s",
					 attachment->lease->settings.name, attachment->problem);
	}
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct attachment *attachment = workload->attachments[i];

		if (attachment->carrier.state == CARRIER_OFF)
			return error_set(reason, WORKLOAD_STATE_DEGRADED, "%s has no carrier%s",
					 attachment->lease->settings.name,
					 carrier_cause(attachment));
	}
	if (workload->attachment_count < workload->owner.interface_count)
		return error_set(reason, WORKLOAD_STATE_DEGRADED,
				 "the lease of one of its devices is damaged");
	if (workload->owner.late)
		return error_set(
			reason, WORKLOAD_STATE_DEGRADED,
			"it got its interfaces late: its first containers may have started without them, and lack their variables%s and network-status.json",
			workload_has_nodes(workload) ? ", device nodes" : "");
	if (workload->missing_edits.count > 0)
		return error_set(reason, WORKLOAD_STATE_DEGRADED,
				 "its container %s started without %s; restart it",
				 workload->missing_edits.items[0],
				 workload_has_nodes(workload)
					 ? "the device nodes"
					 : "its variables and network-status.json");
	if (workload->nodes_changed)
		return error_set(
			reason, WORKLOAD_STATE_DEGRADED,
			"its device nodes have changed since its containers started; restart them");
	return WORKLOAD_STATE_READY;
}

enum workload_state workload_state(const struct workload *workload, struct error *reason)
{
	reason->message[0] = '\0';
	if (workload->phase == WORKLOAD_RELEASING)
		return WORKLOAD_STATE_RELEASING;
	if (workload->phase == WORKLOAD_READY)
		return state_when_ready(workload, reason);
	/* It stays failed while it is tried again. */
	if (workload->reason)
		return error_set(reason, WORKLOAD_STATE_FAILED, "%s", workload->reason);
	return WORKLOAD_STATE_ATTACHING;
}
