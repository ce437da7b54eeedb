/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_adjust.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "core/core.h"
#include "sources/nri/nri_rpc.h"

#include "vfplug.h"

/* The hook is to report the daemon's own timeout, with its cause, before the runtime kills it. */
#define HOOK_GRACE_SEC 5

struct node_change {
	Nri__Device removal;
	Nri__Device addition;
	char marked_path[1 + sizeof(((struct device_node *)NULL)->path)];
};

/* An adjustment, and all that it points to but the edits's texts. */
struct draft {
	Nri__Adjustment adjustment;

	Nri__Pair *variables, **variable_list;
	struct node_change *nodes;
	Nri__Device **node_list;
	Nri__DeviceChanges node_changes;
	Nri__Mode mode;
	Nri__Mount mount, *mount_list[1];
	Nri__Limit limit, *limit_list[1];
	Nri__Pair receipt, *annotation_list[1];
	Nri__Hooks hooks;
	Nri__Hook hook, *hook_list[1];
	Nri__Seconds timeout;
};

static void draft_clear(struct draft *draft)
{
	free(draft->variables);
	free(draft->variable_list);
	free(draft->nodes);
	free(draft->node_list);
}

static bool sets_variable(const Nri__Container *container, const char *name)
{
	for (size_t i = 0; i < container->n_env; i++)
		if (oci_sets_variable(container->env[i], name))
			return true;
	return false;
}

static int add_variables(struct draft *draft, const Nri__Container *container,
			 const struct labels *variables)
{
	draft->variables = calloc(variables->count + 1, sizeof(*draft->variables));
	draft->variable_list = calloc(variables->count + 1, sizeof(*draft->variable_list));
	if (!draft->variables || !draft->variable_list)
		return -ENOMEM;
	draft->adjustment.env = draft->variable_list;
	for (size_t i = 0; i < variables->count; i++) {
		Nri__Pair *pair = &draft->variables[i];

		if (sets_variable(container, variables->items[i].key))
			continue;
		nri__pair__init(pair);
		pair->key = variables->items[i].key;
		pair->value = variables->items[i].value;
		draft->variable_list[draft->adjustment.n_env++] = pair;
	}
	return 0;
}

static void add_mount(struct draft *draft, const Nri__Container *container, char *directory)
{
	static const char *const options[] = { "rbind", "ro" };

	for (size_t i = 0; i < container->n_mounts; i++)
		if (oci_takes_mount_point(container->mounts[i]->destination))
			return;
	nri__mount__init(&draft->mount);
	draft->mount.destination = OCI_MOUNT_POINT;
	draft->mount.type = "bind";
	draft->mount.source = directory;
	draft->mount.options = (char **)options;
	draft->mount.n_options = ARRAY_SIZE(options);
	draft->mount_list[draft->adjustment.n_mounts++] = &draft->mount;
	draft->adjustment.mounts = draft->mount_list;
}

static bool has_node(const Nri__Container *container, const char *path)
{
	const Nri__LinuxContainer *present = container->linux_container;

	for (size_t i = 0; present && i < present->n_devices; i++)
		if (text_equal(present->devices[i]->path, path))
			return true;
	return false;
}

static bool has_user_namespace(const Nri__Container *container)
{
	const Nri__LinuxContainer *present = container->linux_container;

	for (size_t i = 0; present && i < present->n_namespaces; i++)
		if (text_equal(present->namespaces[i]->type, "user"))
			return true;
	return false;
}

/* The runtime makes the cgroup rule. Two plugins that add one path fail the container, unless the
 * later one first removes it, which a leading '-' does. */
static void add_node(struct draft *draft, const Nri__Container *container, struct device_node *node,
		     struct node_change *change)
{
	if (has_node(container, node->path)) {
		TEXT_FORMAT(change->marked_path, "-%s", node->path);
		nri__device__init(&change->removal);
		change->removal.path = change->marked_path;
		draft->node_list[draft->node_changes.n_devices++] = &change->removal;
	}
	nri__device__init(&change->addition);
	change->addition.path = node->path;
	change->addition.type = "c";
	change->addition.major_number = node->major;
	change->addition.minor_number = node->minor;
	change->addition.mode = &draft->mode;
	draft->node_list[draft->node_changes.n_devices++] = &change->addition;
}

static int add_nodes(struct draft *draft, const Nri__Container *container,
		     const struct container_edits *edits)
{
	if (edits->node_count == 0)
		return 0;
	draft->nodes = calloc(edits->node_count, sizeof(*draft->nodes));
	draft->node_list = calloc(2 * edits->node_count, sizeof(*draft->node_list));
	if (!draft->nodes || !draft->node_list)
		return -ENOMEM;
	nri__mode__init(&draft->mode);
	draft->mode.value = OCI_NODE_MODE;
	nri__device_changes__init(&draft->node_changes);
	draft->node_changes.devices = draft->node_list;
	draft->adjustment.linux_changes = &draft->node_changes;
	for (size_t i = 0; i < edits->node_count; i++)
		add_node(draft, container, &edits->nodes[i], &draft->nodes[i]);
	return 0;
}

/* NRI cannot replace a limit, and fails the container if two plugins set the same one. */
static void set_memlock(struct draft *draft, const Nri__Container *container, uint64_t bytes)
{
	for (size_t i = 0; i < container->n_limits; i++)
		if (text_equal(container->limits[i]->type, OCI_MEMLOCK))
			return;
	nri__limit__init(&draft->limit);
	draft->limit.type = OCI_MEMLOCK;
	draft->limit.hard = draft->limit.soft = bytes;
	draft->limit_list[draft->adjustment.n_limits++] = &draft->limit;
	draft->adjustment.limits = draft->limit_list;
}

static void add_receipt(struct draft *draft, const char *receipt)
{
	nri__pair__init(&draft->receipt);
	draft->receipt.key = VFPLUG_RECEIPT_ANNOTATION;
	draft->receipt.value = (char *)receipt;
	draft->annotation_list[draft->adjustment.n_annotations++] = &draft->receipt;
	draft->adjustment.annotations = draft->annotation_list;
}

static void add_hook(struct draft *draft, const char **args, size_t count, uint64_t timeout_usec)
{
	nri__seconds__init(&draft->timeout);
	draft->timeout.value = (int64_t)(timeout_usec / USEC_PER_SEC) + HOOK_GRACE_SEC;
	nri__hook__init(&draft->hook);
	draft->hook.path = (char *)args[0];
	draft->hook.args = (char **)args;
	draft->hook.n_args = count;
	draft->hook.timeout = &draft->timeout;
	nri__hooks__init(&draft->hooks);
	draft->hook_list[draft->hooks.n_create_runtime++] = &draft->hook;
	draft->hooks.create_runtime = draft->hook_list;
	draft->adjustment.hooks = &draft->hooks;
}

void nri_adjust_answer(struct rpc *rpc, uint32_t stream_id, const struct source_context *context,
		       const Nri__Container *container, const struct container_edits *edits)
{
	static const Nri__Container plain = NRI__CONTAINER__INIT;
	const char *args[] = { context->hook_path, "--engine",		 "nri",
			       "--runtime-dir",	   context->runtime_dir, "createRuntime" };
	CLEANUP(draft_clear) struct draft draft = { .adjustment = NRI__ADJUSTMENT__INIT };
	Nri__CreateResponse response = NRI__CREATE_RESPONSE__INIT;
	struct error error;

	if (!container)
		container = &plain;
	if (has_user_namespace(container) && oci_check_user_namespace(edits, &error) < 0) {
		rpc_refuse(rpc, stream_id, RPC_UNKNOWN, error.message);
		return;
	}
	if (add_variables(&draft, container, &edits->environment) < 0 ||
	    add_nodes(&draft, container, edits) < 0) {
		rpc_refuse(rpc, stream_id, RPC_UNKNOWN, "out of memory");
		return;
	}
	if (edits->directory)
		add_mount(&draft, container, edits->directory);
	if (edits->memlock_bytes)
		set_memlock(&draft, container, edits->memlock_bytes);
	if (edits->receipt[0])
		add_receipt(&draft, edits->receipt);
	if (edits->pending)
		add_hook(&draft, args, ARRAY_SIZE(args), edits->timeout_usec);
	response.adjust = &draft.adjustment;
	rpc_answer(rpc, stream_id, &response.base);
}
