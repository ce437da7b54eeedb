/* SPDX-License-Identifier: Apache-2.0 */
#include "core/commands.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "core/allocator.h"
#include "core/cordon.h"
#include "core/device.h"
#include "core/inspection.h"
#include "core/reconcile.h"
#include "core/repair.h"
#include "core/request.h"
#include "core/view.h"
#include "core/availability.h"

#include "vfplug.h"

static bool is_container(const struct workload *workload)
{
	return workload->source->flags & SOURCE_BY_PROCESS;
}

static bool is_named(const struct workload *workload, const char *name)
{
	const struct owner *owner = &workload->owner;

	if (is_container(workload) && text_equal(owner->id, name))
		return true;
	if (strchr(name, '/'))
		return text_equal(owner_title(owner).text, name);
	return text_equal(owner->namespace, VFPLUG_LOCAL_NAMESPACE) &&
	       text_equal(owner->name, name);
}

static int check_name(const struct core *core, const char *name, struct error *error)
{
	const struct workload *container = NULL, *elsewhere = NULL;
	bool known = false;

	for (size_t i = 0; i < core->workload_count; i++) {
		const struct workload *workload = core->workloads[i];

		if (!workload_is_listed(workload))
			continue;
		if (!elsewhere && text_equal(workload->owner.name, name))
			elsewhere = workload;
		known |= is_named(workload, name);
		if (!is_named(workload, name) || !is_container(workload) ||
		    workload_is_releasing(workload))
			continue;
		/* Containers are named by the start of their id, which need not be unique. */
		if (container && !text_equal(container->owner.id, workload->owner.id))
			return error_set(
				error, -ENOTUNIQ,
				"%s names more than one container; give a whole id, such as %s or %s",
				name, container->owner.id, workload->owner.id);
		container = workload;
	}
	if (!known && elsewhere)
		return error_set(error, -ENOENT,
				 "there is no workload " VFPLUG_LOCAL_NAMESPACE
				 "/%s; did you mean %s?",
				 name, owner_title(&elsewhere->owner).text);
	return known ? 0 : error_set(error, -ENOENT, "there is no workload %s", name);
}

int core_detach(struct core *core, const char *name,
		int (*each)(void *userdata, struct workload *workload, const char *title),
		void *userdata, struct error *error)
{
	int r = name ? check_name(core, name, error) : 0;

	for (size_t i = 0; r == 0 && i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (!workload_is_listed(workload) || (name && !is_named(workload, name)))
			continue;
		r = each(userdata, workload, owner_title(&workload->owner).text);
		if (r == 0)
			reconcile_detach(workload);
	}
	return r;
}

/* A bare name is looked for in every namespace, since nothing is changed. */
static int find_to_inspect(const struct core *core, const char *name, const struct workload **ret,
			   struct error *error)
{
	const struct workload *found = NULL;

	for (size_t i = 0; i < core->workload_count; i++) {
		const struct workload *workload = core->workloads[i];

		if (!workload_is_listed(workload) ||
		    !(is_named(workload, name) || text_equal(workload->owner.name, name)))
			continue;
		if (found && !text_equal(found->owner.namespace, workload->owner.namespace))
			return error_set(
				error, -ENOTUNIQ,
				"%s names more than one workload; give one such as %s or %s", name,
				owner_title(&found->owner).text,
				owner_title(&workload->owner).text);
		/* Of a pod and the one that has replaced it, the later. */
		if (!found || !workload_is_releasing(workload))
			found = workload;
	}
	if (!found)
		return error_set(error, -ENOENT,
				 "there is no workload %.600s that has or is to get devices", name);
	*ret = found;
	return is_container(found) && is_named(found, name) ? check_name(core, name, error) : 0;
}

int core_inspect(struct core *core, const char *name, struct inspection **ret, struct error *error)
{
	const struct workload *workload = NULL;
	int r = find_to_inspect(core, name, &workload, error);

	if (r < 0)
		return r;
	r = inspection_start(workload, ret);
	return r < 0 ? error_errno(error, r, "cannot read %s", name) : 0;
}

int core_check_all_detached(const struct core *core, struct error *error)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->lease_error && !device->info.ifindex)
			return error_set(error, -EBUSY, "%s is still in a workload: %s", device->id,
					 device->lease_error);
	}
	return 0;
}

int core_repair(struct core *core, const char *name,
		int (*each)(void *userdata, const void *subject, const char *id), void *userdata,
		struct error *error)
{
	const struct device *only = name ? cordon_find_device(core, name) : NULL;
	int r = name && !only ? error_set(error, -ENOENT, "%s is no device of a pool", name) : 0;

	for (size_t i = 0; r == 0 && i < core->device_count; i++) {
		struct device *device = core->devices[i];
		const char *reason;

		if ((only && device != only) ||
		    device_state(core, device, &reason) != DEVICE_QUARANTINED)
			continue;
		r = each(userdata, device, device->id);
		if (r == 0)
			repair_request(core, device);
	}
	return r;
}

int core_cordon(struct core *core, const char *name, bool closed, struct json *result,
		struct error *error)
{
	struct cordon_view cordon = { 0 };
	const int r = cordon_set(core, name, closed, &cordon.kind, error);
	const struct strv *names = cordons_of(&core->cordons, cordon.kind);

	if (r < 0)
		return r;
	if (closed) {
		cordon.name = names->items[names->count - 1];
		status_cordon_to_json(core, &cordon, result);
	} else {
		const struct device *device =
			cordon.kind == CORDON_DEVICE ? cordon_find_device(core, name) : NULL;
		const char *reason = device ? cordon_reason(core, device) : NULL;

		json_add_text(result, "kind", cordon_kind_name(cordon.kind));
		if (reason)
			json_add_text(result, "still_cordoned", reason);
	}
	return 0;
}

int core_explain(const struct core *core, const struct subject *subject, struct json *result)
{
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	struct subject whole = *subject;

	whole.namespace_labels =
		request_subject(&(struct request){ 0 }, core, subject->namespace).namespace_labels;
	if (candidates_list(core, &candidates) < 0 || allocators_withhold(core, &candidates) < 0)
		return -ENOMEM;
	return plan_explain(core->config, &whole, candidates.items, candidates.count, result);
}
