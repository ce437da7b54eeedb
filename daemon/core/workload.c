/* SPDX-License-Identifier: Apache-2.0 */
#include "core/workload.h"

#include "base/array.h"
#include "base/text.h"
#include "core/allocator.h"
#include "core/trial.h"

#include "vfplug.h"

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
	netns_close(&workload->netns);
	owner_clear(&workload->owner);
	request_clear(&workload->request);
	health_clear(&workload->health);
	trial_drop(&workload->trial);
	setbacks_clear(&workload->setbacks);
	free(workload->adding);
	free(workload->attachments);
	free(workload->cpus);
	free(workload->unsupported);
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
		setbacks_retry(&workload->setbacks, only_for_lack);
	}
	core_schedule(core);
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
	const char *namespace = workload->owner.namespace ?: "";

	return workload->source->flags & SOURCE_PODS &&
	       !(workload->source->flags & SOURCE_CALLS &&
		 text_equal(namespace, VFPLUG_LOCAL_NAMESPACE));
}

struct trial *workload_trial(const struct workload *workload)
{
	return workload->trial;
}

bool workload_is_ending(const struct workload *workload)
{
	return workload->phase == WORKLOAD_ENDING;
}

bool workload_is_pending(const struct workload *workload)
{
	return workload && !workload_is_running(workload) && !workload_is_idle(workload) &&
	       !workload_is_releasing(workload);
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

const char *workload_awaits(const struct workload *workload)
{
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
		if (workload_is_idle(core->workloads[i]))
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
