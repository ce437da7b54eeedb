/* SPDX-License-Identifier: Apache-2.0 */
/* What vfplugctl asks for. */
#include "base/clock.h"
#include "base/buffer.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "config/comparison.h"
#include "core/commands.h"
#include "core/view.h"
#include "kernel/ns/process.h"
#include "kernel/pci/numa.h"
#include "plan/match.h"
#include "sources/control/control_call.h"
#include "sources/control/control.h"
#include "kernel/ns/netns.h"
#include "plan/plan.h"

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

	if (workload && !workload_is_ending(workload))
		status_workload_to_json(workload, json_add_object(call->result, "workload"));
}

static struct subject subject_of(const struct control_request *request)
{
	return (struct subject){ .namespace = request->namespace,
				 .labels = &request->labels,
				 .annotations = &request->annotations,
				 .numa_unknown =
					 request->cpus
						 ? "it is not pinned, as those are all the CPUs"
						 : "no CPUs were given" };
}

static bool any_policy_matches(const struct control_call *call)
{
	const struct subject subject = subject_of(&call->request);
	const struct config *config = view_config(call->core);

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
	};
	struct workload *workload;
	uint64_t inode, own_inode;
	int r;

	if (!call->may_wait)
		return control_call_wait(call, NULL, NULL, WAIT_ATTACHED);
	if (call->peer && process_of_path(request->netns) == call->peer &&
	    netns_inode(request->netns, &inode) == 0 &&
	    netns_inode("/proc/self/ns/net", &own_inode) == 0 && inode != own_inode)
		return error_set(
			&call->error, -EINVAL,
			"%s lasts only as long as this command, and the devices would go with it; give the namespace's mount, or a process that stays",
			request->netns);
	r = core_workload_add(call->core, &info, &workload, &call->error);
	if (r == 0 && !workload)
		json_add_bool(call->result, "matched", any_policy_matches(call));
	if (r < 0 || !workload)
		return r;
	call->complete = complete_attach;
	return control_call_wait(call, workload, NULL, WAIT_ATTACHED);
}

static int wait_for_detach(void *userdata, struct workload *workload, const char *title)
{
	struct control_call *call = userdata;

	json_add_text(call->list, NULL, title);
	return control_call_wait(call, workload, NULL, WAIT_RELEASED);
}

static void complete_detach_all(struct control_call *call)
{
	call->failure = core_check_all_detached(call->core, &call->error);
}

static int run_detach(struct control_call *call)
{
	int r;

	call->list = json_add_array(call->result, "workloads");
	r = core_detach(call->core, call->request.name, wait_for_detach, call, &call->error);
	if (r < 0 || !call->request.all)
		return r;
	call->complete = complete_detach_all;
	return call->pending ? 0 : core_check_all_detached(call->core, &call->error);
}

static int run_explain(struct control_call *call)
{
	const struct control_request *request = &call->request;
	struct subject subject = subject_of(request);

	/* A container has every CPU unless it is told otherwise. */
	if (!request->cpus && text_equal(request->namespace, VFPLUG_LOCAL_NAMESPACE))
		numa_nodes_of_cpus(NUMA_ALL_CPUS, &subject.numa_nodes);
	if (request->cpus && numa_nodes_of_cpus(request->cpus, &subject.numa_nodes) < 0)
		return error_set(&call->error, -EINVAL,
				 "cpus must list CPUs of this machine, as in 0-3,8");
	if (core_explain(call->core, &subject, call->result) < 0)
		return error_no_memory(&call->error);
	return 0;
}

static void add_warnings(struct control_call *call, const struct config *config)
{
	CLEANUP(strv_clear) struct strv warnings = { 0 };

	if (strv_add_all(&warnings, &config->warnings) < 0 ||
	    core_list_num_vfs_waits(call->core, config, &warnings) < 0)
		call->failure = error_no_memory(&call->error);
	json_add_strv(call->result, "warnings", &warnings);
}

static void answer_reload(struct control_call *call, const struct reloader_outcome *outcome)
{
	(void)outcome;
	add_warnings(call, view_config(call->core));
	outdated_to_json(call->core, view_config(call->core), call->result);
}

static int run_reload(struct control_call *call)
{
	return control_call_read_config(call, RELOADER_RELOAD, answer_reload);
}

static void answer_preview(struct control_call *call, const struct reloader_outcome *outcome)
{
	add_warnings(call, outcome->config);
	json_add_shared(call->result, "changes", outcome->changes);
	core_preview(call->core, outcome->config, call->result);
}

static void complete_preview(struct control_call *call)
{
	call->failure = control_call_read_config(call, RELOADER_PREVIEW, answer_preview);
}

/* Not a field of `reload`, which an older daemon would ignore. It scans first, since a new link
 * that no pool selects brings no scan. */
static int run_preview(struct control_call *call)
{
	call->complete = complete_preview;
	return control_call_wait(call, NULL, core_rescan(call->core), WAIT_ATTACHED);
}

static int run_report(struct control_call *call)
{
	CLEANUP(buffer_clear) struct buffer lines = { 0 };
	const struct config *config = view_config(call->core);
	struct json *written = NULL;

	log_recent(&lines);
	if (lines.failed ||
	    json_parse(config->written, strlen(config->written), &written, NULL) < 0)
		return error_no_memory(&call->error);
	json_add_text(call->result, "version", VFPLUG_VERSION);
	json_add_strv(call->result, "files", &config->files);
	json_add(call->result, "config", written);
	json_add_text(call->result, "log_level", log_level_name());
	json_add_text(call->result, "log", buffer_text(&lines));
	return 0;
}

static int run_log_level(struct control_call *call)
{
	const char *name = call->request.level;

	if (name && log_level_parse(name) < 0)
		return error_set(&call->error, -EINVAL, "\"level\" must be " LOG_LEVEL_NAMES);
	if (name)
		log_set_level(log_level_parse(name));
	json_add_text(call->result, "level", log_level_name());
	return 0;
}

static int wait_for_repair(void *userdata, const void *subject, const char *id)
{
	struct control_call *call = userdata;

	json_add_text(call->list, NULL, id);
	return control_call_wait(call, NULL, subject, WAIT_RELEASED);
}

static void complete_repair(struct control_call *call)
{
	call->failure = core_list_drift_repairs(call->core, call->request.target, call->begun_usec,
						call->list, &call->error);
}

static int run_repair(struct control_call *call)
{
	const void *drift;
	int r;

	call->begun_usec = clock_now_usec();
	call->list = json_add_array(call->result, "devices");
	r = core_repair(call->core, call->request.target, wait_for_repair, call, &call->error);
	drift = r == 0 ? core_repair_drift(call->core, call->request.target) : NULL;
	if (!drift)
		return r;
	call->complete = complete_repair;
	return control_call_wait(call, NULL, drift, WAIT_RELEASED);
}

static int run_cordon(struct control_call *call)
{
	return core_cordon(call->core, call->request.target,
			   call->request.command == CONTROL_CORDON, call->result, &call->error);
}

static void complete_inspection(struct control_call *call)
{
	json_add(call->result, "workload", inspection_take(call->state));
}

static int run_inspection(struct control_call *call)
{
	struct inspection *inspection;
	const int r = core_inspect(call->core, call->request.name, &inspection, &call->error);

	if (r < 0)
		return r;
	call->state = inspection;
	call->free_state = inspection_free;
	call->complete = complete_inspection;
	return control_call_wait(call, NULL, inspection, WAIT_ATTACHED);
}

static void answer_status(struct control_call *call, const struct reloader_outcome *outcome)
{
	(void)outcome;
	status_to_json(call->core, call->result);
	json_add_text(call->result, "node_name", view_config(call->core)->node_name);
}

static int run_status(struct control_call *call)
{
	if (call->request.name)
		return run_inspection(call);
	if (config_needs_comparing(view_config(call->core)))
		return control_call_read_config(call, RELOADER_COMPARE, answer_status);
	answer_status(call, NULL);
	return 0;
}

static int run_other(struct control_call *call)
{
	const char *name = call->request.command_name;

	for (const struct source_type *const *source = call->context->sources; *source; source++)
		if ((*source)->serve && text_equal((*source)->name, name))
			return (*source)->serve(call);
	return error_set(&call->error, -EINVAL, "unknown command \"%.64s\"", name);
}

int control_run_command(struct control_call *call)
{
	static int (*const commands[])(struct control_call *) = {
		[CONTROL_STATUS] = run_status,	     [CONTROL_ATTACH] = run_attach,
		[CONTROL_DETACH] = run_detach,	     [CONTROL_EXPLAIN] = run_explain,
		[CONTROL_RELOAD] = run_reload,	     [CONTROL_REPAIR] = run_repair,
		[CONTROL_CORDON] = run_cordon,	     [CONTROL_UNCORDON] = run_cordon,
		[CONTROL_PREVIEW] = run_preview,     [CONTROL_REPORT] = run_report,
		[CONTROL_LOG_LEVEL] = run_log_level, [CONTROL_OTHER] = run_other,
	};

	return commands[call->request.command](call);
}
