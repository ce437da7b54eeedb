/* SPDX-License-Identifier: Apache-2.0 */
/* Who is still on what is cordoned. */
#include "base/json.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/cordon.h"
#include "core/device.h"
#include "core/view.h"

static bool covers(const struct core *core, const struct cordon_view *cordon,
		   const struct device *device)
{
	const char *former;

	if (cordon->kind == CORDON_PF)
		return cordon_is_on_pf(device, cordon->name);
	if (cordon->kind == CORDON_DEVICE)
		return text_equal(device->id, cordon->name) ||
		       text_equal(device->share_of, cordon->name);
	former = cordon_former_pool(core, device);
	return text_equal(device_pool_name(device), cordon->name) ||
	       (device->pool && text_equal(device->pool->name, cordon->name)) ||
	       (former && text_equal(former, cordon->name));
}

static bool is_held(const struct core *core, const struct cordon_view *cordon,
		    const struct device *device)
{
	return device_lease(device) != DEVICE_UNLEASED && covers(core, cordon, device);
}

bool view_cordon(const struct core *core, size_t index, struct cordon_view *ret)
{
	enum cordon_kind kind = 0;

	for (; kind < CORDON_KIND_COUNT && index >= cordons_of(&core->cordons, kind)->count; kind++)
		index -= cordons_of(&core->cordons, kind)->count;
	if (kind == CORDON_KIND_COUNT)
		return false;
	*ret = (struct cordon_view){ kind, cordons_of(&core->cordons, kind)->items[index], 0 };
	for (size_t i = 0; i < core->device_count; i++)
		ret->held += is_held(core, ret, core->devices[i]);
	return true;
}

static void add_holder(const struct attachment *attachment, struct strv *titles, struct json *array)
{
	struct owner_title title;

	if (!attachment || !attachment->workload)
		return;
	title = owner_title(&attachment->lease->owner);
	if (!strv_contains(titles, title.text))
		json_add_text(array, NULL, strv_add(titles, title.text) == 0 ? title.text : "?");
}

void status_cordon_to_json(const struct core *core, const struct cordon_view *cordon,
			   struct json *object)
{
	const struct device *named =
		cordon->kind == CORDON_POOL ? NULL : device_find(core, cordon->name);
	CLEANUP(strv_clear) struct strv titles = { 0 };
	struct json *workloads, *devices;

	json_add_text(object, "kind", cordon_kind_name(cordon->kind));
	json_add_text(object, "name", cordon->name);
	if (named && device_hardware(named)->name[0])
		json_add_text(object, "host_name", device_hardware(named)->name);
	workloads = json_add_array(object, "workloads");
	devices = json_add_array(object, "devices");
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (!is_held(core, cordon, device))
			continue;
		json_add_text(devices, NULL, device->id);
		add_holder(device->attachment, &titles, workloads);
		add_holder(device->next, &titles, workloads);
	}
	json_add_bool(object, "drained", json_length(devices) == 0);
}
