/* SPDX-License-Identifier: Apache-2.0 */
#include "base/json.h"
#include "base/text.h"
#include "core/address_state.h"
#include "core/view.h"

/* Ranges that differ only in what they exclude have one name, and the first stands for them. */
static bool is_listed(const struct address_space *space, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (space->users[i].pools.count > 0 &&
		    text_equal(space->demands[i].range.name, space->demands[index].range.name))
			return false;
	return space->users[index].pools.count > 0;
}

bool view_next_range(const struct core *core, struct range_view *view)
{
	const struct address_spaces *own = core->address_spaces;

	for (; own && view->space_index < own->count; view->space_index++, view->next_index = 0) {
		const struct address_space *space = &own->items[view->space_index];

		while (view->next_index < space->count) {
			const struct range *range = &space->demands[view->next_index].range;

			if (!is_listed(space, view->next_index++))
				continue;
			view->space = space_name(space->space);
			view->name = range->name;
			view->size = range->size;
			space_use_of(space->space, range, &view->use);
			return true;
		}
	}
	return false;
}

uint64_t view_probe_answers(const struct core *core)
{
	return core->address_spaces ? core->address_spaces->probe_answers : 0;
}

void status_ranges_to_json(const struct core *core, struct json *object)
{
	struct json *all = NULL;

	for (struct range_view view = { 0 }; view_next_range(core, &view);) {
		struct error problem;
		struct json *row;

		if (!all)
			all = json_add_array(object, "address_ranges");
		row = json_add_object(all, NULL);
		json_add_text(row, "range", view.name);
		json_add_text(row, "space", view.space);
		json_add_u64(row, "size", view.size);
		json_add_u64(row, "used", view.use.used);
		if (view.use.shared) {
			json_add_u64(row, "spare", view.use.spare);
			json_add_u64(row, "blocks", view.use.blocks);
		}
		if (view.use.free_known)
			json_add_u64(row, "free", view.use.free);
		if (space_problem(core->address_spaces->items[view.space_index].space, &problem))
			json_add_text(row, "reason", problem.message);
	}
}
