/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/slices.h"

#include <errno.h>
#include <inttypes.h>
#include <net/if_arp.h>
#include <sys/param.h>

#include "base/json.h"
#include "base/text.h"
#include "kernel/pci/pci_place.h"
#include "plan/bandwidth.h"
#include "plan/select.h"

#define SLICE_DEVICES_MAX 128U
#define STANDARD "resource.kubernetes.io/"

const struct api_resource api_slices = { "resource.k8s.io", "v1", "resourceslices" };

/* One pool on one PF. */
struct part {
	const struct slices *slices;
	const struct pool *pool;
	uint32_t least_rate_mbps;
	const struct ledger_device *first;
	struct pci_place root;
	char slice_pool[2 * KUBE_NAME_SIZE];
};

static bool is_in(const struct part *part, const struct ledger_device *device)
{
	return device->group->pf == part->first->group->pf &&
	       text_equal(device->group->pool, part->pool->name);
}

/* Whether the scheduler, in this shape, counts the device as allocated. */
static bool is_counted(const struct part *part, const struct ledger_device *device)
{
	return device->promise &&
	       grant_is_shared(device->promise->grant) == (part->slices->shape == DRA_SHAPE_SHARED);
}

static bool is_offered(const struct part *part, const struct ledger_device *device)
{
	if (!is_in(part, device))
		return false;
	return device->promise ? is_counted(part, device) && !device->candidate->draining
			       : ledger_device_is_open(device);
}

static void add_text(struct json *attributes, const char *key, const char *text)
{
	if (text && text[0])
		json_add_text(json_add_object(attributes, key), "string", text);
}

static void add_number(struct json *attributes, const char *key, int64_t number)
{
	json_add_i64(json_add_object(attributes, key), "int", number);
}

static void add_pci_id(struct json *attributes, const char *key, uint16_t id)
{
	char text[8];

	TEXT_FORMAT(text, "%04x", id);
	add_text(attributes, key, id ? text : NULL);
}

/* Nothing here may change when a device is attached or released. */
static struct json *add_attributes(const struct part *part, struct json *object)
{
	const struct candidate *candidate = part->first->candidate;
	const struct device_group *group = part->first->group;
	const struct hardware *hardware = candidate->hardware;
	const bool has_pf = hardware->is_vf && !group->shares;
	struct json *attributes = json_add_object(object, "attributes");

	add_text(attributes, "pool", part->pool->name);
	add_text(attributes, "pf", part->first->names.pf_id);
	add_text(attributes, "pfName", has_pf ? hardware->pf_name : hardware->name);
	add_text(attributes, "kind", lease_kinds[pool_kind(part->pool, hardware->link_type)].name);
	add_text(attributes, "linkType",
		 hardware->link_type == ARPHRD_ETHER	    ? "ether"
		 : hardware->link_type == ARPHRD_INFINIBAND ? "infiniband"
							    : NULL);
	add_pci_id(attributes, "vendor", hardware->vendor);
	add_pci_id(attributes, "device", hardware->device);
	add_text(attributes, "driver", has_pf ? candidate->pf_driver : hardware->driver);
	json_add_bool(json_add_object(attributes, "rdma"), "bool", part->pool->is_rdma);
	if (part->pool->has_rails && group->rail != RAIL_NONE)
		add_number(attributes, "rail", group->rail);
	if (has_pf && group->pf->speed_mbps)
		add_number(attributes, "speedMbps", group->pf->speed_mbps);
	add_text(attributes, STANDARD "pcieRoot", part->root.path);
	if (group->numa_node >= 0) {
		add_number(attributes, "numaNode", group->numa_node);
		add_number(attributes, STANDARD "numaNode", group->numa_node);
		add_number(attributes, "dra.net/numaNode", group->numa_node);
	}
	return attributes;
}

static struct json *add_capacity(struct json *capacities, const char *key, uint64_t value,
				 const char *suffix)
{
	struct json *capacity = json_add_object(capacities, key);
	char text[32];

	TEXT_FORMAT(text, "%" PRIu64 "%s", value, suffix);
	json_add_text(capacity, "value", text);
	return capacity;
}

static bool has_bandwidth(const struct part *part)
{
	return part->pool->mode == POOL_SRIOV && part->first->group->pf->speed_mbps;
}

/* The pool's part of the speed, less what is booked that the scheduler does not count here. */
static uint64_t bandwidth_mbps(const struct part *part)
{
	const struct ledger *ledger = part->slices->ledger;
	const struct pf_capacity *pf = part->first->group->pf;
	const uint64_t part_mbps =
		bandwidth_part_mbps(part->slices->config, &ledger->capacity, pf, part->pool);
	uint64_t here_mbps = 0, all_mbps = 0;

	FOR_EACH_ON_PF(device, ledger, pf) {
		uint32_t mbps = device->candidate->booked_mbps;

		if (ledger_device_is_open(device))
			continue;
		if (is_in(part, device) && is_counted(part, device))
			mbps -= MIN(mbps, device->promise->grant->mbps);
		here_mbps += is_in(part, device) ? mbps : 0;
		all_mbps += mbps;
	}
	return MIN(part_mbps - MIN(part_mbps, here_mbps),
		   pf->speed_mbps - MIN(pf->speed_mbps, all_mbps));
}

static void add_shared_device(const struct part *part, size_t count, struct json *devices)
{
	struct json *object = json_add_object(devices, NULL);
	struct json *attributes = add_attributes(part, object);
	struct json *capacities = json_add_object(object, "capacity"), *policy;

	json_add_text(object, "name", part->first->names.shared.text);
	json_add_bool(object, "allowMultipleAllocations", true);
	if (part->pool->mode == POOL_HOST_DEVICE)
		add_text(attributes, STANDARD "pciBusID", part->first->candidate->hardware->pci);
	policy = json_add_object(
		add_capacity(capacities, part->first->group->shares ? "shares" : "vfs", count, ""),
		"requestPolicy");
	json_add_text(policy, "default", "1");
	json_add_text(json_add_array(policy, "validValues"), NULL, "1");
	if (!has_bandwidth(part))
		return;
	policy = json_add_object(add_capacity(capacities, "bandwidth", bandwidth_mbps(part), "M"),
				 "requestPolicy");
	json_add_text(policy, "default", "0");
	json_add_text(json_add_object(policy, "validRange"), "min", "0");
}

static void add_plain_device(const struct part *part, const struct ledger_device *device,
			     struct json *devices)
{
	const struct hardware *hardware = device->candidate->hardware;
	struct json *object = json_add_object(devices, NULL);
	struct json *attributes = add_attributes(part, object);

	json_add_text(object, "name", device->names.own.text);
	add_text(attributes, "id", hardware->id);
	add_text(attributes, STANDARD "pciBusID", hardware->pci);
	if (hardware->is_vf)
		add_number(attributes, "vfIndex", hardware->vf_index);
	if (has_bandwidth(part))
		add_capacity(json_add_object(object, "capacity"), "bandwidth",
			     device->group->pf->speed_mbps, "M");
}

/* An allocation names the slice's pool, so a device never moves to another. */
static uint32_t page_of(const struct ledger_device *device)
{
	const struct hardware *hardware = device->candidate->hardware;
	uint64_t number = hardware->is_vf ? hardware->vf_index : 0;

	if (device->group->shares)
		text_to_u64(strrchr(hardware->id, ':') + 1, 10, UINT32_MAX, &number);
	return (uint32_t)(number / SLICE_DEVICES_MAX);
}

/* That any interface of the pool reserves. */
static uint32_t least_rate_mbps(const struct config *config, const struct pool *pool)
{
	uint32_t least = UINT32_MAX;

	for (size_t i = 0; i < config->policy_count; i++)
		for (size_t j = 0; j < config->policies[i].interface_count; j++) {
			const struct interface *interface = &config->policies[i].interfaces[j];

			if (!text_equal(interface->pool, pool->name))
				continue;
			if (interface->request.allow_min_tx_rate)
				return 0;
			least = MIN(least, settings_vf(&interface->settings, VF_MIN_TX_RATE));
		}
	return least == UINT32_MAX ? 0 : least;
}

/* How many free devices to offer. Given single VFs, the scheduler fills the first PF whatever its
 * speed, so it gets no more of them than can have their rate. */
static uint64_t count_spare(const struct part *part)
{
	const uint32_t rate_mbps = part->least_rate_mbps;
	uint64_t spare;

	if (part->slices->shape == DRA_SHAPE_SHARED || !has_bandwidth(part) || !rate_mbps)
		return UINT64_MAX;
	spare = bandwidth_mbps(part) / rate_mbps;
	FOR_EACH_ON_PF(device, part->slices->ledger, part->first->group->pf)
		spare -= spare > 0 && is_in(part, device) && device->promise &&
			 !device->promise->held;
	return spare;
}

/* Gives the number of pages. */
static uint32_t fill_page(const struct part *part, uint32_t page, struct json *devices)
{
	const struct ledger *ledger = part->slices->ledger;
	const bool shared = part->slices->shape == DRA_SHAPE_SHARED;
	uint64_t spare = count_spare(part);
	uint32_t pages = 1;
	size_t count = 0;

	FOR_EACH_ON_PF(device, ledger, part->first->group->pf) {
		if (!is_offered(part, device) || (!device->promise && spare == 0))
			continue;
		spare -= !device->promise;
		count++;
		if (shared)
			continue;
		pages = MAX(pages, page_of(device) + 1);
		if (page_of(device) == page)
			add_plain_device(part, device, devices);
	}
	if (shared && count > 0)
		add_shared_device(part, count, devices);
	return pages;
}

static int each_page(const struct part *part,
		     int (*each)(void *userdata, const char *pool, const struct json *devices),
		     void *userdata)
{
	int r = 0;

	for (uint32_t page = 0, pages = 1; r == 0 && page < pages; page++) {
		CLEANUP(json_free) struct json *devices = json_new_array();
		char name[sizeof(part->slice_pool) + 16];

		pages = fill_page(part, page, devices);
		if (page)
			TEXT_FORMAT(name, "%s/%" PRIu32, part->slice_pool, page + 1);
		else
			TEXT_COPY(name, part->slice_pool);
		if (!json_is_complete(devices))
			r = -ENOMEM;
		else if (json_length(devices) > 0)
			r = each(userdata, name, devices);
	}
	return r;
}

static void open_part(struct part *part, const struct device_group *group)
{
	const struct ledger *ledger = part->slices->ledger;
	const struct hardware *hardware;

	part->first = ledger->first_on_pfs[group->pf - ledger->capacity.pfs];
	while (part->first->group != group)
		part->first = part->first->next_on_pf;
	hardware = part->first->candidate->hardware;
	part->root = pci_place_of_address(part->slices->root,
					  hardware->is_vf ? hardware->pf_pci : hardware->pci);
	part->root.path[strcspn(part->root.path, "/")] = '\0';
	TEXT_FORMAT(part->slice_pool, "%s/%s/%s", part->slices->node,
		    dns_label(part->pool->name).text, dns_label(part->first->names.pf_id).text);
}

int slices_each(const struct slices *slices,
		int (*each)(void *userdata, const char *pool, const struct json *devices),
		void *userdata)
{
	int r = 0;

	for (size_t i = 0; i < slices->config->pool_count; i++) {
		struct part part = { .slices = slices, .pool = &slices->config->pools[i] };
		const struct pool_capacity pool =
			capacity_of_pool(&slices->ledger->capacity, part.pool->name);

		if (!part.pool->dra || pool.count == 0)
			continue;
		part.least_rate_mbps = least_rate_mbps(slices->config, part.pool);
		FOR_EACH_GROUP(group, pool) {
			if (r < 0 || (part.first && part.first->group->pf == group->pf))
				continue;
			open_part(&part, group);
			r = each_page(&part, each, userdata);
		}
	}
	return r;
}

struct slice_name slice_name(const char *pool)
{
	struct slice_name name;

	TEXT_FORMAT(name.text, "vfplug.%s", pool);
	for (char *c = name.text; (c = strchr(c, '/'));)
		*c = '.';
	return name;
}

struct json *slice_new(const char *node, const char *pool, uint64_t generation,
		       const struct json *devices, struct json **ret_metadata)
{
	struct json *slice = json_new_object();
	struct json *metadata = json_add_object(slice, "metadata");
	struct json *spec = json_add_object(slice, "spec");
	struct json *own = json_add_object(spec, "pool");

	json_add_text(slice, "apiVersion", "resource.k8s.io/v1");
	json_add_text(slice, "kind", "ResourceSlice");
	json_add_text(metadata, "name", slice_name(pool).text);
	json_add_text(spec, "driver", DRA_DRIVER);
	json_add_text(spec, "nodeName", node);
	json_add_text(own, "name", pool);
	json_add_u64(own, "generation", generation);
	json_add_u64(own, "resourceSliceCount", 1);
	json_add_shared(spec, "devices", devices);
	if (ret_metadata)
		*ret_metadata = metadata;
	return slice;
}
