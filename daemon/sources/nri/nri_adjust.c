/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_adjust.h"

#include "base/clock.h"
#include "base/text.h"
#include "core/core.h"
#include "sources/nri.h"
#include "sources/nri/nri_rpc.h"

#define MOUNT_POINT "/run/vfplug"
/* The hook is to report the daemon's own timeout, with its cause, before the runtime kills it. */
#define HOOK_GRACE_SEC 5

static bool sets_variable(const Nri__Container *container, const char *name)
{
	for (size_t i = 0; container && i < container->n_env; i++) {
		const char *rest = text_after(container->env[i], name);

		if (rest && (rest[0] == '=' || rest[0] == '\0'))
			return true;
	}
	return false;
}

static bool uses_mount_point(const Nri__Container *container)
{
	for (size_t i = 0; container && i < container->n_mounts; i++) {
		const char *rest = text_after(container->mounts[i]->destination, MOUNT_POINT);

		if (rest && rest[strspn(rest, "/")] == '\0')
			return true;
	}
	return false;
}

static void send_adjustment(struct rpc *rpc, uint32_t stream_id, Nri__Adjustment adjustment,
			    const struct nri_options *options, const struct briefing *briefing)
{
	const char *args[] = { options->hook_path, "--engine",		 "nri",
			       "--runtime-dir",	   options->runtime_dir, "createRuntime" };
	Nri__CreateResponse response = NRI__CREATE_RESPONSE__INIT;
	Nri__Seconds timeout = NRI__SECONDS__INIT;
	Nri__Hooks hooks = NRI__HOOKS__INIT;
	Nri__Hook hook = NRI__HOOK__INIT;
	Nri__Hook *hook_list[] = { &hook };

	if (briefing->pending) {
		timeout.value = (int64_t)(briefing->timeout_usec / USEC_PER_SEC) + HOOK_GRACE_SEC;
		hook.path = (char *)options->hook_path;
		hook.args = (char **)args;
		hook.n_args = ARRAY_SIZE(args);
		hook.timeout = &timeout;
		hooks.create_runtime = hook_list;
		hooks.n_create_runtime = ARRAY_SIZE(hook_list);
		adjustment.hooks = &hooks;
	}
	response.adjust = &adjustment;
	rpc_answer(rpc, stream_id, &response.base);
}

void nri_adjust_answer(struct rpc *rpc, uint32_t stream_id, const struct nri_options *options,
		       const Nri__Container *container, const struct briefing *briefing)
{
	const struct labels *variables = &briefing->environment;
	CLEANUP(pointer_free) Nri__Pair *pairs = calloc(variables->count + 1, sizeof(*pairs));
	CLEANUP(pointer_free) Nri__Pair **env = calloc(variables->count + 1, sizeof(*env));
	const char *mount_options[] = { "rbind", "ro" };
	Nri__Adjustment adjustment = NRI__ADJUSTMENT__INIT;
	Nri__Mount mount = NRI__MOUNT__INIT;
	Nri__Mount *mount_list[] = { &mount };

	if (!pairs || !env) {
		rpc_refuse(rpc, stream_id, RPC_UNKNOWN, "out of memory");
		return;
	}
	adjustment.env = env;
	for (size_t i = 0; i < variables->count; i++) {
		if (sets_variable(container, variables->items[i].key))
			continue;
		nri__pair__init(&pairs[i]);
		pairs[i].key = variables->items[i].key;
		pairs[i].value = variables->items[i].value;
		env[adjustment.n_env++] = &pairs[i];
	}
	if (briefing->directory && !uses_mount_point(container)) {
		mount.destination = MOUNT_POINT;
		mount.type = "bind";
		mount.source = briefing->directory;
		mount.options = (char **)mount_options;
		mount.n_options = ARRAY_SIZE(mount_options);
		adjustment.mounts = mount_list;
		adjustment.n_mounts = ARRAY_SIZE(mount_list);
	}
	send_adjustment(rpc, stream_id, adjustment, options, briefing);
}
