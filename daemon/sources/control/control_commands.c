/* SPDX-License-Identifier: Apache-2.0 */
/* What vfplugctl asks for. */
#include "base/json.h"
#include "base/text.h"
#include "core/admit.h"
#include "core/allocator.h"
#include "core/availability.h"
#include "core/cordon.h"
#include "core/device.h"
#include "core/reconcile.h"
#include "core/repair.h"
#include "core/view.h"
#include "core/workload.h"
#include "kernel/ns/process.h"
#include "kernel/pci/numa.h"
#include "plan/match.h"
#include "sources/control/control_call.h"

#include "vfplug.h"

static struct owner_title title_of(const struct control_request *request)
{
	struct owner_title title;

	TEXT_FORMAT(title.text, "%s/%s", request->namespace, request->name);
	return title;
}

static void complete_attach(struct control_call *call)
{
	const struct workload *workload =
		workload_find(call->core, &control_source, title_of(&call->request).text);

	if (workload && workload_is_listed(workload))
		status_workload_to_json(workload, json_add_object(call->result, "workload"));
}

static struct subject subject_of(const struct control_request *request)
{
	return (struct subject){ .namespace = request->namespace,
				 .labels = &request->labels,
				 .annotations = &request->annotations,
				 .numa_unknown = "no CPUs were given" };
}

static bool any_policy_matches(const struct control_call *call)
{
	const struct subject subject = subject_of(&call->request);
	const struct config *config = call->core->config;

	for (size_t i = 0; i < config->policy_count; i++)
		if (match_policy(&config->policies[i], &subject, NULL))
			return true;
	return false;
}

static int run_attach(struct control_call *call)
{
	const struct control_request *request = &call->request;
	const struct owner_title title = title_of(request);
	const struct workload_info info = {
		.source = &control_source,
		.id = title.text,
		.namespace = request->namespace,
		.name = request->name,
		.netns_path = request->netns,
		.labels = &request->labels,
		.annotations = &request->annotations,
		.refusable = true,
	};
	struct workload *workload;
	uint64_t inode;
	int r;

	if (!call->may_wait)
		return control_call_wait_workload(call, NULL, WAIT_ATTACHED);
	if (call->peer && process_of_path(request->netns) == call->peer &&
	    netns_inode(request->netns, &inode) == 0 && inode != call->core->host.inode)
		return error_set(
			&call->error, -EINVAL,
			"%s lasts only as long as this command, and the devices would go with it; give the namespace's mount, or a process that stays",
			request->netns);
	r = admit_workload(call->core, &info, &workload, &call->error);
	if (r == 0 && !workload)
		json_add_bool(call->result, "matched", any_policy_matches(call));
	if (r < 0 || !workload)
		return r;
	call->complete = complete_attach;
	return control_call_wait_workload(call, workload, WAIT_ATTACHED);
}

static bool is_named(const struct workload *workload, const char *name)
{
	const struct owner *owner = &workload->owner;

	if ((workload->source->flags & SOURCE_BY_PROCESS) && text_equal(owner->id, name))
		return true;
	if (strchr(name, '/'))
		return text_equal(owner_title(owner).text, name);
	return text_equal(owner->namespace, VFPLUG_LOCAL_NAMESPACE) &&
	       text_equal(owner->name, name);
}

static int refuse_unknown_name(struct control_call *call)
{
	const char *name = call->request.name;
	const struct core *core = call->core;

	for (size_t i = 0; i < core->workload_count; i++) {
		const struct workload *workload = core->workloads[i];

		if (workload_is_listed(workload) && text_equal(workload->owner.name, name))
			return error_set(&call->error, -ENOENT,
					 "there is no workload " VFPLUG_LOCAL_NAMESPACE
					 "/%s; did you mean %s?",
					 name, owner_title(&workload->owner).text);
	}
	return error_set(&call->error, -ENOENT, "there is no workload %s", name);
}

/* Containers are named by the start of their id, which need not be unique. */
static int refuse_ambiguous_name(struct control_call *call)
{
	const struct workload *first = NULL;
	const struct core *core = call->core;

	for (size_t i = 0; i < core->workload_count; i++) {
		const struct workload *workload = core->workloads[i];

		if (!workload_is_listed(workload) || workload->phase == WORKLOAD_RELEASING ||
		    !is_named(workload, call->request.name))
			continue;
		if (first && (workload->source->flags & SOURCE_BY_PROCESS) &&
		    !text_equal(first->owner.id, workload->owner.id))
			return error_set(
				&call->error, -ENOTUNIQ,
				"%s names more than one container; give a whole id, such as %s or %s",
				call->request.name, first->owner.id, workload->owner.id);
		if ((workload->source->flags & SOURCE_BY_PROCESS))
			first = workload;
	}
	return 0;
}

static void complete_detach_all(struct control_call *call)
{
	for (size_t i = 0; i < call->core->device_count && call->failure == 0; i++) {
		const struct device *device = call->core->devices[i];

		if (device->lease_error && !device->info.ifindex)
			call->failure =
				error_set(&call->error, -EBUSY, "%s is still in a workload: %s",
					  device->id, device->lease_error);
	}
}

static int run_detach(struct control_call *call)
{
	struct json *names = json_add_array(call->result, "workloads");
	const struct control_request *request = &call->request;
	const struct core *core = call->core;
	int r = request->all ? 0 : refuse_ambiguous_name(call);

	if (r < 0)
		return r;
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (!workload_is_listed(workload) ||
		    !(request->all || is_named(workload, request->name)))
			continue;
		r = control_call_wait_workload(call, workload, WAIT_RELEASED);
		if (r < 0)
			return r;
		json_add_text(names, NULL, owner_title(&workload->owner).text);
		reconcile_end(workload, true);
	}
	if (!request->all)
		return call->pending ? 0 : refuse_unknown_name(call);
	call->complete = complete_detach_all;
	if (call->pending == 0)
		complete_detach_all(call);
	return call->failure;
}

static int run_explain(struct control_call *call)
{
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	const struct control_request *request = &call->request;
	struct subject subject = subject_of(request);

	if (request->cpus && numa_nodes_of_cpus(request->cpus, &subject.numa_nodes) < 0)
		return error_set(&call->error, -EINVAL,
				 "cpus must list CPUs of this machine, as in 0-3,8");
	if (candidates_list(call->core, &candidates) < 0 ||
	    allocators_withhold(call->core, &candidates) < 0 ||
	    plan_explain(call->core->config, &subject, candidates.items, candidates.count,
			 call->result) < 0)
		return error_no_memory(&call->error);
	return 0;
}

static int run_reload(struct control_call *call)
{
	const int r = call->context->reload(call->context->userdata, &call->error);

	if (r == 0)
		json_add_strv(call->result, "warnings", &call->core->config->warnings);
	return r;
}

static int refuse_unknown_device(struct control_call *call)
{
	return error_set(&call->error, -ENOENT, "%s is no device of a pool", call->request.target);
}

static int run_repair(struct control_call *call)
{
	struct json *ids = json_add_array(call->result, "devices");
	const char *target = call->request.target, *reason;
	struct core *core = call->core;
	const struct device *only = target ? cordon_find_device(core, target) : NULL;

	if (target && !only)
		return refuse_unknown_device(call);
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];
		int r;

		if ((only && device != only) ||
		    device_state(core, device, &reason) != DEVICE_QUARANTINED)
			continue;
		r = control_call_wait_repair(call, device);
		if (r < 0)
			return r;
		json_add_text(ids, NULL, device->id);
		repair_request(core, device);
	}
	return 0;
}

static int run_cordon(struct control_call *call)
{
	const char *kind = NULL;
	const int r = cordon_set(call->core, call->request.target,
				 call->request.command == CONTROL_CORDON, &kind, &call->error);

	json_add_text(call->result, "kind", kind);
	return r;
}

static int run_status(struct control_call *call)
{
	status_to_json(call->core, call->result);
	json_add_text(call->result, "node_name", call->core->config->node_name);
	return 0;
}

static int run_source(struct control_call *call)
{
	const struct source_type *const *source = call->context->sources;

	while (!(*source)->serve)
		source++;
	return (*source)->serve(call);
}

int control_run_command(struct control_call *call)
{
	static int (*const commands[CONTROL_COMMAND_COUNT])(struct control_call *) = {
		[CONTROL_STATUS] = run_status, [CONTROL_ATTACH] = run_attach,
		[CONTROL_DETACH] = run_detach, [CONTROL_EXPLAIN] = run_explain,
		[CONTROL_RELOAD] = run_reload, [CONTROL_REPAIR] = run_repair,
		[CONTROL_CORDON] = run_cordon, [CONTROL_UNCORDON] = run_cordon,
		[CONTROL_HOOK] = run_source,
	};

	return commands[call->request.command](call);
}
