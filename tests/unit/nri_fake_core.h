/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Stands in for the core, for one program to include once. It notes each call as a line of text. */
#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/strv.h"
#include "base/text.h"
#include "core/core.h"
#include "sources/nri/nri.h"

struct core {
	struct buffer calls;
	bool connected;
	int exists_result;
	int wait_result;
	int edits_result;
	bool pending;
	bool has_nodes;
	bool slots_awaited;
	const char *message; /* of any error */

	size_t info_count;
	size_t last_annotations_size;
	struct error last_unsupported;
	struct waiter **waiters;
	size_t waiter_count;
};

struct waiter {
	struct core *core;
	void (*callback)(void *userdata, int result, const char *message);
	void *userdata;
};

static inline void fake_note_labels(struct core *core, const char *mark,
				    const struct labels *labels)
{
	for (size_t i = 0; i < labels->count && i < 4; i++)
		buffer_printf(&core->calls, " %s%.32s=%.32s", mark, labels->items[i].key,
			      labels->items[i].value);
}

static inline void fake_check_source(const struct source_type *source)
{
	if (source != &nri_source)
		abort();
}

struct workload {
	struct core *core;
	const char *id;
};

struct workload *workload_find(const struct core *core, const struct source_type *source,
			       const char *id)
{
	static struct workload workload;

	fake_check_source(source);
	workload = (struct workload){ (struct core *)core, id };
	return &workload;
}

int core_workload_add(struct core *core, const struct workload_info *info, struct workload **ret,
		      struct error *error)
{
	fake_check_source(info->source);
	buffer_printf(&core->calls, "exists %s %s/%s %s %d", info->id, info->namespace, info->name,
		      info->netns_path ? info->netns_path : "-", info->pid);
	fake_note_labels(core, "", info->labels);
	fake_note_labels(core, "@", info->annotations);
	buffer_printf(&core->calls, "%s\n", info->late ? " late" : "");
	core->info_count++;
	core->last_annotations_size = 0;
	for (size_t i = 0; i < info->annotations->count; i++)
		core->last_annotations_size += strlen(info->annotations->items[i].value);
	TEXT_COPY(core->last_unsupported.message, info->unsupported ? info->unsupported : "");
	if (core->exists_result < 0)
		return error_set(error, core->exists_result, "%s", core->message);
	*ret = core->exists_result ? workload_find(core, info->source, info->id) : NULL;
	return 0;
}

void core_workload_remove(struct core *core, const struct source_type *source, const char *id)
{
	fake_check_source(source);
	buffer_printf(&core->calls, "gone %s\n", id);
}

void core_workloads_retain(struct core *core, const struct source_type *source,
			   const struct strv *ids)
{
	fake_check_source(source);
	buffer_add_text(&core->calls, "retain");
	for (size_t i = 0; i < ids->count; i++)
		buffer_printf(&core->calls, " %s", ids->items[i]);
	buffer_add_text(&core->calls, "\n");
}

void core_set_connected(struct core *core, const struct source_type *source, bool connected)
{
	fake_check_source(source);
	core->connected = connected;
}

int core_wait(struct core *core, const struct wait *wait, struct waiter **ret)
{
	struct waiter **slot;

	if (core->wait_result < 0)
		return core->wait_result;
	buffer_printf(&core->calls, "wait %s %llums\n", wait->workload->id,
		      (unsigned long long)wait->timeout_usec / 1000);
	slot = ARRAY_ADD(core->waiters, core->waiter_count);
	*ret = malloc(sizeof(**ret));
	if (!slot || !*ret || wait->condition != WAIT_RESERVED)
		abort();
	**ret = (struct waiter){ core, wait->callback, wait->userdata };
	*slot = *ret;
	return 0;
}

void waiter_free(struct waiter **waiter)
{
	struct core *core = *waiter ? (*waiter)->core : NULL;

	for (size_t i = 0; core && i < core->waiter_count; i++)
		if (core->waiters[i] == *waiter)
			ARRAY_REMOVE(core->waiters, core->waiter_count, i);
	pointer_free(waiter);
}

int container_edits_make(struct workload *workload, const char *container,
			 struct container_edits *ret, struct error *error)
{
	struct core *core = workload->core;

	(void)container;
	buffer_printf(&core->calls, "edit %s\n", workload->id);
	if (core->edits_result < 0)
		return error_set(error, core->edits_result, "%s", core->message);
	*ret = (struct container_edits){ .pending = core->pending,
					 .timeout_usec = 60000000,
					 .directory = strdup("/state/pod") };
	labels_set(&ret->environment, "PCIDEVICE_FAST", "0000:41:10.0");
	labels_set(&ret->environment, "VFPLUG_NET1_PCI", "0000:41:10.0");
	if (!core->has_nodes)
		return 0;
	ret->nodes = calloc(2, sizeof(*ret->nodes));
	if (!ret->nodes)
		abort();
	ret->nodes[ret->node_count++] = (struct device_node){ "/dev/vfio/vfio", 10, 196 };
	ret->nodes[ret->node_count++] = (struct device_node){ "/dev/vfio/7", 240, 1 };
	ret->memlock_bytes = OCI_UNLIMITED;
	TEXT_COPY(ret->receipt, "paid");
	return 0;
}

const char *workload_awaits(const struct workload *workload)
{
	return workload->core->slots_awaited ? "the kubelet's pod-resources API" : NULL;
}

void container_lacks_edits(struct workload *workload, const char *container)
{
	buffer_printf(&workload->core->calls, "unedited %s %s\n", workload->id, container);
}

/* Ends the wait at that place among those that are open. */
static inline void fake_core_wake(struct core *core, size_t index, int result)
{
	const struct waiter *waiter = core->waiters[index];

	waiter->callback(waiter->userdata, result, result < 0 ? core->message : NULL);
}

static inline void fake_core_clear(struct core *core)
{
	buffer_clear(&core->calls);
	pointer_free(&core->waiters);
}
