/* SPDX-License-Identifier: Apache-2.0 */
#include "core/allocator.h"

#include "base/error.h"
#include "core/state.h"

void allocator_add(struct core *core, struct allocator *allocator)
{
	LIST_INSERT_HEAD(&core->allocators, allocator, link);
}

void allocator_remove(struct core *core, struct allocator *allocator)
{
	LIST_REMOVE(allocator, link);
	core->removed_allocator = allocator->source;
}

static bool has_stopped(const struct core *core, const struct source_type *source)
{
	for (const struct allocator *each = LIST_FIRST(&core->allocators); each;
	     each = LIST_NEXT(each, link))
		if (each->source == source)
			return false;
	return source && source->path(core->config);
}

const char *allocators_awaited(const struct core *core, const struct owner *owner)
{
	const char *peer = NULL;

	/* All are asked, so that they wait at the same time. */
	for (const struct allocator *each = LIST_FIRST(&core->allocators); each;
	     each = LIST_NEXT(each, link))
		if (!each->ready(each->userdata, owner))
			peer = each->peer;
	return peer;
}

int allocators_constrain(const struct core *core, const struct owner *owner, struct plan *plan,
			 struct candidates *candidates, struct error *error)
{
	int r = 0;

	if (has_stopped(core, core->removed_allocator))
		return error_set(
			error, -ESHUTDOWN,
			"sources.%s has stopped, so the devices that are kept for pods are not known",
			core->removed_allocator->name);
	for (const struct allocator *each = LIST_FIRST(&core->allocators); r == 0 && each;
	     each = LIST_NEXT(each, link))
		r = each->constrain(each->userdata, owner, plan, candidates, error);
	return r;
}

int allocators_withhold(const struct core *core, struct candidates *candidates)
{
	int r = 0;

	for (const struct allocator *each = LIST_FIRST(&core->allocators); r == 0 && each;
	     each = LIST_NEXT(each, link))
		r = each->withhold(each->userdata, candidates);
	return r;
}

void allocators_forget(const struct core *core, const struct owner *owner)
{
	for (const struct allocator *each = LIST_FIRST(&core->allocators); each;
	     each = LIST_NEXT(each, link))
		each->forget(each->userdata, owner);
}

void allocators_describe(const struct core *core, struct json *status)
{
	for (const struct allocator *each = LIST_FIRST(&core->allocators); each;
	     each = LIST_NEXT(each, link))
		if (each->describe)
			each->describe(each->userdata, status);
}
