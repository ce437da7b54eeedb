/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/selftest/selftest.h"

#include <limits.h>

#include "base/json.h"
#include "base/text.h"
#include "core/trial.h"
#include "core/view.h"
#include "kernel/ns/netns.h"
#include "sources/control/control_call.h"

#include "vfplug.h"

/* Only what a card could refuse: IPAM's settings may hold secrets. */
static void add_interface(struct json *interfaces, const struct interface *interface)
{
	const struct settings *all = &interface->settings;
	struct json *row = json_add_object(interfaces, NULL);
	struct settings own = {
		.mtu = all->mtu, .tuning = all->tuning, .vf = all->vf, .sysctls = all->sysctls
	};

	json_add_text(row, "pool", interface->pool);
	settings_to_json(&own, json_add_object(row, "settings"));
	json_add_flag(row, "mac", all->mac.length || interface->request.allow_mac);
	json_add_flag(row, "guid", all->guid);
	json_add_flag(row, "asks_min_tx_rate", interface->request.allow_min_tx_rate);
	json_add_flag(row, "asks_max_tx_rate", interface->request.allow_max_tx_rate);
}

static int list(struct control_call *call)
{
	const struct config *config = view_config(call->core);
	struct json *interfaces = json_add_array(call->result, "interfaces");
	uint64_t inode = 0;

	for (size_t i = 0; i < config->policy_count; i++)
		for (size_t j = 0; j < config->policies[i].interface_count; j++)
			add_interface(interfaces, &config->policies[i].interfaces[j]);
	netns_inode("/proc/self/ns/net", &inode);
	json_add_u64(call->result, "netns_inode", inode);
	if (trial_list_devices(call->core, json_add_array(call->result, "devices")) < 0)
		return error_no_memory(&call->error);
	return 0;
}

static void drop_trial(void *state)
{
	struct trial *trial = state;

	trial_drop(&trial);
}

/* A driver can say ENOSPC too, but only once it has been asked. */
static bool was_not_tried(const struct trial *trial, int failure)
{
	return failure == -ECANCELED || (!trial->reserved && failure != -EOPNOTSUPP);
}

/* What the card does is the answer, and no failure of the request. */
static void complete(struct control_call *call)
{
	struct trial *trial = call->state;

	if (call->failure)
		json_add_text(call->result,
			      was_not_tried(trial, call->failure) ? "skipped" : "failed",
			      call->error.message);
	call->failure = 0;
	json_add_text(call->result, "rebound", trial->rebind_cause);
	if (!trial->calls)
		return;
	json_add(call->result, "calls", trial->calls);
	trial->calls = json_new_array();
}

static int wait_for(struct control_call *call, struct workload *workload,
		    enum wait_condition condition)
{
	call->state = trial_hold(workload_trial(workload));
	call->free_state = drop_trial;
	call->forgiving = true;
	call->complete = complete;
	return control_call_wait(call, workload, NULL, condition);
}

static int read_trial(const struct json *request, struct trial **ret, struct error *error)
{
	CLEANUP(trial_drop) struct trial *trial = NULL;
	const char *pool = NULL, *device = NULL;
	const struct settings *settings;
	int r = control_read_text(request, "pool", true, &pool, error);

	if (r == 0)
		r = control_read_text(request, "device", true, &device, error);
	if (r < 0)
		return r;
	trial = trial_new(pool, device);
	if (!trial)
		return error_no_memory(error);
	settings = &trial->interface.settings;
	if (settings_from_json(json_get(request, "settings"), &trial->interface.settings) < 0 ||
	    !link_name_is_valid(settings->name) || settings->ipam || settings->bond.leg ||
	    settings->addressing.address_count || settings->addressing.route_count)
		return error_set(
			error, -EINVAL,
			"\"settings\" must be as \"list\" gives them, with a name and without addresses");
	if (text_replace(&trial->interface.settings.network, TRIAL_POLICY) < 0)
		return error_no_memory(error);
	if (json_is_true(json_get(request, "record")))
		trial->calls = json_new_array();
	*ret = TAKE_PTR(trial);
	return 0;
}

/* The path names the client's process, so the workload ends when that does. */
static int attach(struct control_call *call, const char *name)
{
	CLEANUP(trial_drop) struct trial *trial = NULL;
	const struct json *request = call->request.json;
	struct workload *workload = NULL;
	char path[64];
	struct workload_info info = { .source = &selftest_source,
				      .id = name,
				      .namespace = VFPLUG_LOCAL_NAMESPACE,
				      .name = name,
				      .netns_path = path };
	uint64_t fd;
	int r = read_trial(request, &trial, &call->error);

	if (r < 0)
		return r;
	if (json_to_u64(json_get(request, "netns_fd"), INT_MAX, &fd) < 0)
		return error_set(&call->error, -EINVAL, "\"netns_fd\" must be a descriptor");
	if (!call->peer)
		return error_set(
			&call->error, -ESRCH,
			"the daemon does not see this process; it needs the host's PID namespace");
	if (!call->may_wait)
		return control_call_wait(call, NULL, NULL, WAIT_ATTACHED);
	TEXT_FORMAT(path, "/proc/%d/fd/%d", call->peer, (int)fd);
	info.trial = trial;
	r = core_workload_add(call->core, &info, &workload, &call->error);
	if (r == 0 && !workload)
		r = error_set(&call->error, -EBUSY, "its network namespace is not free");
	return r < 0 ? r : wait_for(call, workload, WAIT_ATTACHED);
}

static int release(struct control_call *call, const char *name)
{
	struct workload *workload = workload_find(call->core, &selftest_source, name);
	int r;

	json_add_flag(call->result, "ended_before", !workload || workload_is_ending(workload));
	if (!workload)
		return 0;
	r = wait_for(call, workload, WAIT_RELEASED);
	workload_end(workload);
	return r;
}

static int serve(struct control_call *call)
{
	const char *action = json_get_text(call->request.json, "action") ?: "", *name = NULL;
	int r;

	if (text_equal(action, "list"))
		return list(call);
	if (!text_equal(action, "attach") && !text_equal(action, "release"))
		return error_set(&call->error, -EINVAL,
				 "\"action\" must be list, attach or release");
	r = control_read_text(call->request.json, "name", true, &name, &call->error);
	if (r < 0)
		return r;
	return text_equal(action, "attach") ? attach(call, name) : release(call, name);
}

const struct source_type selftest_source = {
	.name = "selftest",
	.flags = SOURCE_STRICT | SOURCE_TRIALS,
	.serve = serve,
};
