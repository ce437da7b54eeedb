/* SPDX-License-Identifier: Apache-2.0 */
#include "core/allocator.h"

#include "base/error.h"
#include "core/state.h"

void allocator_add(struct core *core, struct allocator *allocator)
{
	allocator->next = core->allocators;
	core->allocators = allocator;
}

void allocator_remove(struct core *core, struct allocator *allocator)
{
	struct allocator **link = &core->allocators;

	while (*link != allocator)
		link = &(*link)->next;
	*link = allocator->next;
	core->removed_allocator = allocator->ops;
}

static bool has_stopped(const struct core *core, const struct allocator_ops *ops)
{
	for (const struct allocator *each = core->allocators; each; each = each->next)
		if (each->ops == ops)
			return false;
	return ops && ops->is_configured(core->config);
}

const char *allocators_awaited(const struct core *core, const struct owner *owner)
{
	const char *peer = NULL;

	/* All are asked, so that they wait at the same time. */
	for (const struct allocator *each = core->allocators; each; each = each->next)
		if (!each->ops->ready(each->userdata, owner))
			peer = each->ops->peer;
	return peer;
}

int allocators_constrain(const struct core *core, const struct owner *owner, struct plan *plan,
			 struct candidates *candidates, struct error *error)
{
	int r = 0;

	if (has_stopped(core, core->removed_allocator))
		return error_set(
			error, -ESHUTDOWN,
			"%s has stopped, so the devices that are kept for pods are not known",
			core->removed_allocator->name);
	for (const struct allocator *each = core->allocators; r == 0 && each; each = each->next)
		r = each->ops->constrain(each->userdata, owner, plan, candidates, error);
	return r;
}

int allocators_withhold(const struct core *core, struct candidates *candidates)
{
	int r = 0;

	for (const struct allocator *each = core->allocators; r == 0 && each; each = each->next)
		r = each->ops->withhold(each->userdata, candidates);
	return r;
}

void allocators_forget(const struct core *core, const struct owner *owner)
{
	for (const struct allocator *each = core->allocators; each; each = each->next)
		each->ops->forget(each->userdata, owner);
}

void allocators_notify(const struct core *core)
{
	for (const struct allocator *each = core->allocators; each; each = each->next)
		each->ops->changed(each->userdata);
}
