/* SPDX-License-Identifier: Apache-2.0 */
/* What a reload would do. */
#include "base/json.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/commands.h"
#include "core/inventory.h"
#include "core/view.h"

static void add_move(const struct device *device, const struct config *config, struct json *moves)
{
	const struct pool *pool = inventory_pool_for(config, device);
	const char *from = device->pool ? device->pool->name : NULL, *to = pool ? pool->name : NULL;
	struct json *move;

	if (text_equal(from ?: "", to ?: ""))
		return;
	move = json_add_object(moves, NULL);
	json_add_text(move, "device", device->id);
	json_add_text(move, "from", from);
	json_add_text(move, "to", to);
	json_add_text(move, "workload", device->attachment ? device->attachment->title : NULL);
}

void core_preview(const struct core *core, const struct config *config, struct json *result)
{
	struct json *moves = json_add_array(result, "devices");

	for (size_t i = 0; i < core->device_count; i++)
		if (!core->devices[i]->share_of[0])
			add_move(core->devices[i], config, moves);
	outdated_to_json(core, config, result);
}
