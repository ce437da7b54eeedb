/* SPDX-License-Identifier: Apache-2.0 */
#include "core/event_filter.h"

#include "attach/locate.h"
#include "base/array.h"
#include "base/text.h"
#include "core/device.h"
#include "core/inventory.h"
#include "kernel/scan/monitor.h"
#include "plan/select.h"

/* For one drain. */
struct followed {
	const struct core *core;
	bool listed;
	bool incomplete;
	struct known_links links;
	bool has_far_upper;
};

/* A VF that is in use holds back a change of numVfs, whether a pool selects it or not. */
bool event_filter_follows(const struct device *device)
{
	return device->pool || device->attachment || device->info.hardware.is_vf;
}

static void list_links(struct followed *followed)
{
	struct known_links *links = &followed->links;

	if (followed->listed)
		return;
	followed->listed = true;
	for (size_t i = 0; i < followed->core->device_count; i++) {
		const struct device *device = followed->core->devices[i];

		if (!event_filter_follows(device) || !device->info.ifindex || device->share_of[0])
			continue;
		followed->has_far_upper |= device->info.has_far_upper;
		followed->incomplete |=
			ARRAY_APPEND(links->items, links->count,
				     (struct known_link){ device->info.ifindex, true }) < 0;
	}
	known_links_sort(links);
}

static bool is_followed(int ifindex, void *userdata)
{
	struct followed *followed = userdata;

	list_links(followed);
	return followed->incomplete || known_links_have(&followed->links, ifindex);
}

/* Of a link without hardware behind it, as a scan would describe it. */
static bool is_selected(const struct core *core, const struct link *link)
{
	const struct device *namesake = device_find(core, link->name);
	struct hardware hardware = { .link_type = link->type, .mac = link_own_mac(link) };

	TEXT_COPY(hardware.name, link->name);
	TEXT_COPY(hardware.driver, link->kind);
	return select_pool(core->config, &hardware) ||
	       (namesake && device_lease(namesake) != DEVICE_UNLEASED);
}

static bool link_matters(const struct link *link, void *userdata)
{
	struct followed *followed = userdata;

	if (link->parent[0] || link->representor || is_selected(followed->core, link))
		return true;
	for (size_t i = 0; i < link->altnames.count; i++)
		if (marker_is_one(link->altnames.items[i]))
			return true;
	return is_followed(link->ifindex, followed) || is_followed(link->master, followed) ||
	       (link->lower_nsid < 0 &&
		(is_followed(link->lower, followed) || is_followed(link->vxlan_lower, followed)));
}

/* A macvlan in another namespace goes with that namespace, and only the id's event tells. */
static bool namespace_id_matters(void *userdata)
{
	struct followed *followed = userdata;

	list_links(followed);
	return followed->has_far_upper;
}

void core_read_events(struct core *core, struct monitor *monitor)
{
	struct followed followed = { .core = core };
	const struct monitor_filter filter = { link_matters, is_followed, namespace_id_matters,
					       &followed };

	if (monitor_drain(monitor, &filter))
		inventory_request_scan(core, false);
	free(followed.links.items);
}
