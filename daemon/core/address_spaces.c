/* SPDX-License-Identifier: Apache-2.0 */
#include "core/address_spaces.h"

#include <sys/param.h>

#include "api/api.h"
#include "base/log.h"
#include "base/text.h"
#include "core/stray_addresses.h"
#include "core/view.h"
#include "ipam/block_file.h"
#include "store/address_record.h"

/* How late the spares may follow the number of free devices. */
#define REFRESH_USEC (5 * USEC_PER_SEC)

static void wake(void *userdata, uint64_t delay_usec)
{
	struct core *core = userdata;
	struct address_spaces *own = core->address_spaces;

	own->due_usec = MIN(own->due_usec, clock_now_usec() + delay_usec);
	if (core_is_due(core, own->due_usec))
		core_schedule(core);
}

struct address_space *address_space_ensure(struct core *core, const char *name)
{
	struct address_spaces *own = core->address_spaces;
	const struct space_owner owner = { own->api, core->jobs, core->paths.state_dir, wake,
					   core };
	struct address_space *found = address_spaces_find(own, name), added = { 0 };

	if (found || !builtin_space_is_valid(name) || space_new(&owner, name, &added.space) < 0)
		return found;
	if (ARRAY_APPEND(own->items, own->count, added) < 0) {
		space_free(&added.space);
		return NULL;
	}
	return &own->items[own->count - 1];
}

static void forget_users(struct address_space *space, size_t index)
{
	strv_clear(&space->users[index].pools);
	free(space->users[index].vlans);
	space->users[index] = (struct range_users){ 0 };
}

static void remove_demand(struct address_space *space, size_t index)
{
	size_t count = space->count;

	range_clear(&space->demands[index].range);
	forget_users(space, index);
	ARRAY_REMOVE(space->demands, count, index);
	ARRAY_REMOVE(space->users, space->count, index);
}

static void remove_space(struct address_spaces *own, size_t index)
{
	struct address_space *space = &own->items[index];

	while (space->count > 0)
		remove_demand(space, space->count - 1);
	free(space->demands);
	free(space->users);
	space_free(&space->space);
	ARRAY_REMOVE(own->items, own->count, index);
}

/* Returns its index. */
static int ensure_demand(struct address_space *space, const struct range *range)
{
	size_t count = space->count, user_count = space->count;

	for (size_t i = 0; i < space->count; i++)
		if (range_equal(&space->demands[i].range, range))
			return (int)i;
	if (!ARRAY_ADD(space->demands, count) || !ARRAY_ADD(space->users, user_count) ||
	    range_copy(range, &space->demands[space->count].range) < 0)
		return -ENOMEM;
	return (int)space->count++;
}

/* Of several interfaces with one range, the first has its say on the blocks. */
static int add_user(struct address_space *space, const struct builtin *builtin,
		    const struct range *range, const struct interface *interface)
{
	const int index = ensure_demand(space, range);
	struct range_users *users;
	struct demand *demand;

	if (index < 0)
		return index;
	users = &space->users[index];
	demand = &space->demands[index];
	if (users->pools.count == 0) {
		TEXT_COPY(demand->range.name, range->name);
		demand->block_size = builtin->block_size;
		demand->spare = builtin->spare;
		demand->spare_is_automatic = builtin->spare == BUILTIN_SPARE_AUTO;
	}
	if (!strv_contains(&users->pools, interface->pool) &&
	    strv_add(&users->pools, interface->pool) < 0)
		return -ENOMEM;
	return ARRAY_APPEND(users->vlans, users->vlan_count, settings_vlan(&interface->settings));
}

static int add_interface(struct core *core, const struct interface *interface)
{
	CLEANUP(builtin_clear) struct builtin builtin = { 0 };
	struct address_space *space = address_space_ensure(core, interface->settings.address_space);
	int r = space ? builtin_parse(interface->settings.ipam, &builtin, NULL) : -ENOMEM;

	for (size_t i = 0; r == 0 && i < builtin.range_count; i++)
		r = add_user(space, &builtin, &builtin.ranges[i], interface);
	if (r == 0)
		space->reclaim_usec = MAX(space->reclaim_usec, builtin.reclaim_usec);
	return r;
}

static int read_config(struct core *core)
{
	const struct address_spaces *own = core->address_spaces;
	const struct config *config = core->config;
	int r = 0;

	for (size_t i = 0; i < own->count; i++) {
		for (size_t j = 0; j < own->items[i].count; j++)
			forget_users(&own->items[i], j);
		own->items[i].reclaim_usec = 0;
		space_reconsider(own->items[i].space);
	}
	for (size_t i = 0; i < config->policy_count; i++)
		for (size_t j = 0; r == 0 && j < config->policies[i].interface_count; j++)
			if (config->policies[i].interfaces[j].settings.address_space[0])
				r = add_interface(core, &config->policies[i].interfaces[j]);
	return r;
}

static void space_needs_clear(struct space_needs *needs)
{
	ip_set_clear(&needs->used);
	ip_set_clear(&needs->requested);
}

static int add_addresses(struct ip_set *set, const struct addressing *addressing)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < addressing->address_count; i++)
		if (!ip_is_link_local(&addressing->addresses[i].prefix.ip))
			r = ip_set_add(set, chunk_of_ip(&addressing->addresses[i].prefix.ip));
	return r;
}

static int add_wait(struct address_space *space, const struct address_wait *wait,
		    struct space_needs *needs)
{
	for (size_t i = 0; i < wait->builtin.range_count; i++) {
		const int index = ensure_demand(space, &wait->builtin.ranges[i]);

		if (index < 0)
			return index;
		space->demands[index].waiting++;
	}
	return add_addresses(&needs->requested, &wait->lease->settings.addressing);
}

struct gathering {
	const struct address_space *space;
	struct ip_set *used;
};

static bool is_drawn_from(const struct address_space *space, const struct ip *ip, uint32_t vlan)
{
	for (size_t i = 0; i < space->count; i++)
		for (size_t j = 0; j < space->users[i].vlan_count; j++)
			if (space->users[i].vlans[j] == vlan &&
			    range_common(&space->demands[i].range, chunk_of_ip(ip)))
				return true;
	return false;
}

/* A static address or a plugin's counts too, where it may be on the same wire. */
static int gather_one(void *userdata, const struct ip *ip, const char *name, uint32_t vlan)
{
	const struct gathering *gathering = userdata;
	const bool counts = name[0] ? text_equal(name, space_name(gathering->space->space)) &&
					      !ip_is_link_local(ip)
				    : is_drawn_from(gathering->space, ip, vlan);

	return counts ? ip_set_add(gathering->used, chunk_of_ip(ip)) : 0;
}

static uint32_t count_free_devices(const struct core *core, const struct strv *pools)
{
	size_t counts[DEVICE_STATE_COUNT], total = 0;

	for (size_t i = 0; api_is_on(core->address_spaces->api) && i < pools->count; i++) {
		view_count_devices(core, pools->items[i], counts);
		total += counts[DEVICE_FREE];
	}
	return (uint32_t)total;
}

static int advance_space(struct core *core, struct address_space *space)
{
	CLEANUP(space_needs_clear)
	struct space_needs needs = { .reclaim_usec = space->reclaim_usec };
	const struct address_spaces *own = core->address_spaces;
	const char *name = space_name(space->space);
	const struct address_wait *wait;
	int r = address_table_each(&core->addresses, gather_one,
				   &(struct gathering){ space, &needs.used });

	for (size_t i = 0; r == 0 && i < own->stray_count; i++)
		if (text_equal(own->strays[i].space, name))
			r = add_addresses(&needs.used, &own->strays[i].assigned);
	for (size_t i = 0; i < space->count; i++)
		space->demands[i].waiting = 0;
	LIST_FOREACH(wait, &own->waits, link)
		if (r == 0 && text_equal(wait->lease->settings.address_space, name))
			r = add_wait(space, wait, &needs);
	for (size_t i = space->count; i-- > 0;) {
		struct demand *demand = &space->demands[i];
		const struct strv *pools = &space->users[i].pools;

		if (pools->count == 0 && demand->waiting == 0)
			remove_demand(space, i);
		else if (pools->count == 0 || demand->spare_is_automatic)
			demand->spare = count_free_devices(core, pools);
	}
	needs.demands = space->demands;
	needs.demand_count = space->count;
	if (r == 0)
		space_advance(space->space, &needs);
	return r;
}

void address_spaces_advance(struct core *core)
{
	struct address_spaces *own = core->address_spaces;
	uint64_t generation;
	int r = 0;

	if (!own || (own->count == 0 && !own->config_stale))
		return;
	stray_addresses_advance(core);
	generation = address_table_generation(&core->addresses);
	if (generation == own->table_generation && !core_is_due(core, own->due_usec))
		return;
	own->table_generation = generation;
	own->due_usec = clock_now_usec() + REFRESH_USEC;
	if (own->config_stale)
		own->config_stale = read_config(core) < 0;
	for (size_t i = own->count; r == 0 && i-- > 0;) {
		r = advance_space(core, &own->items[i]);
		if (r == 0 && space_retire(own->items[i].space))
			remove_space(own, i);
	}
	if (r < 0)
		own->due_usec = 0;
}

void address_spaces_reconfigure(struct core *core)
{
	if (!core->address_spaces)
		return;
	core->address_spaces->config_stale = true;
	core->address_spaces->due_usec = 0;
	address_spaces_advance(core);
}

/* A space outlives its policies while it has an address or a block. */
static int ensure_earlier_spaces(struct core *core)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	const struct address_spaces *own = core->address_spaces;
	const struct lease *lease;
	struct device_view device;
	int r = block_file_list(core->paths.state_dir, &names);

	for (size_t i = 0; r == 0 && view_device(core, i, &device); i++) {
		lease = device.attachment.lease;
		if (lease && lease->settings.address_space[0])
			r = strv_add(&names, lease->settings.address_space);
	}
	for (size_t i = 0; r == 0 && i < own->stray_count; i++)
		r = strv_add(&names, own->strays[i].space);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		if (builtin_space_is_valid(names.items[i]) &&
		    !address_space_ensure(core, names.items[i]))
			r = -ENOMEM;
	return r;
}

int address_spaces_start(struct core *core, struct api *api, struct error *error)
{
	int r;

	core->address_spaces = calloc(1, sizeof(*core->address_spaces));
	if (!core->address_spaces)
		return error_no_memory(error);
	core->address_spaces->api = api;
	r = stray_addresses_load(core) ?: ensure_earlier_spaces(core);
	if (r == -ENOMEM)
		return error_no_memory(error);
	if (r < 0)
		log_warning("cannot read the addresses in %s: %s", core->paths.state_dir,
			    strerror(-r));
	address_spaces_reconfigure(core);
	return 0;
}

void address_spaces_free(struct address_spaces **pointer)
{
	CLEANUP(pointer_free) struct address_spaces *own = TAKE_PTR(*pointer);

	if (!own)
		return;
	while (!LIST_EMPTY(&own->waits))
		address_wait_free(&(struct address_wait *){ LIST_FIRST(&own->waits) });
	while (own->count > 0)
		remove_space(own, own->count - 1);
	for (size_t i = 0; i < own->stray_count; i++)
		address_record_clear(&own->strays[i]);
	free(own->strays);
	free(own->items);
}
