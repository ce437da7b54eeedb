/* SPDX-License-Identifier: Apache-2.0 */
#include "core/cordon.h"

#include <strings.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/device.h"
#include "core/workload.h"
#include "plan/select.h"

#define RETRY_USEC (5 * USEC_PER_SEC)

static bool is_address(const char *pci, const char *text)
{
	const char *short_pci = text_after(pci, "0000:");

	return strcasecmp(pci, text) == 0 || (short_pci && strcasecmp(short_pci, text) == 0);
}

static bool is_called(const struct device *device, const char *name)
{
	const struct hardware *hardware = device_hardware(device);

	return name[0] && (text_equal(device->id, name) || text_equal(hardware->name, name) ||
			   is_address(hardware->pci, name));
}

struct device *cordon_find_device(const struct core *core, const char *name)
{
	for (size_t i = 0; i < core->device_count; i++)
		if (device_pool_name(core->devices[i]) && is_called(core->devices[i], name))
			return core->devices[i];
	return NULL;
}

bool cordon_is_on_pf(const struct device *device, const char *pf)
{
	const struct hardware *hardware = device_hardware(device);

	return text_equal(hardware->is_vf ? hardware->pf_pci : hardware->pci, pf);
}

/* A PF that is a device of a pool is no more than that, unless its VFs are for pools too. */
static bool counts_as_pf(const struct core *core, const struct device *pf)
{
	if (!pf->info.total_vfs || pf->share_of[0])
		return false;
	if (!device_pool_name(pf) || select_num_vfs(core->config, device_hardware(pf)) > 0)
		return true;
	for (size_t i = 0; i < core->device_count; i++)
		if (device_pool_name(core->devices[i]) &&
		    text_equal(device_hardware(core->devices[i])->pf_pci, pf->id))
			return true;
	return false;
}

/* Its PCI address, or NULL. One that is cordoned need not be there. */
static const char *find_pf(const struct core *core, const char *name)
{
	const struct strv *pfs = &core->cordons.pfs;

	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *pf = core->devices[i];

		if (is_called(pf, name) && (strv_contains(pfs, pf->id) || counts_as_pf(core, pf)))
			return pf->id;
	}
	for (size_t i = 0; i < pfs->count; i++)
		if (is_address(pfs->items[i], name))
			return pfs->items[i];
	return NULL;
}

const char *cordon_former_pool(const struct core *core, const struct device *device)
{
	const struct cordon_member *member = cordons_find_member(
		&core->cordons, device->share_of[0] ? device->share_of : device->id);

	return member && !(device->pool && text_equal(device->pool->name, member->pool))
		       ? member->pool
		       : NULL;
}

const char *cordon_reason(const struct core *core, const struct device *device)
{
	if (strv_contains(&core->cordons.devices, device->id) ||
	    strv_contains(&core->cordons.devices, device->share_of))
		return "it is cordoned";
	for (size_t i = 0; i < core->cordons.pfs.count; i++)
		if (cordon_is_on_pf(device, core->cordons.pfs.items[i]))
			return device_hardware(device)->is_vf ? "its PF is cordoned"
							      : "it is cordoned";
	if (device->pool && strv_contains(&core->cordons.pools, device->pool->name))
		return "its pool is cordoned";
	return cordon_former_pool(core, device) ? "its former pool is cordoned" : NULL;
}

/* Returns how many it has added. */
static int add_members(const struct core *core, struct cordons *cordons)
{
	int count = 0;

	for (size_t i = 0; cordons->pools.count > 0 && i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		/* A link whose name is not UTF-8 is never leased, and JSON could not name it. */
		if (!device->pool || device->share_of[0] ||
		    !strv_contains(&cordons->pools, device->pool->name) ||
		    cordons_find_member(cordons, device->id) || !text_is_utf8(device->id))
			continue;
		if (cordons_add_member(cordons, device->id, device->pool->name) < 0)
			return -ENOMEM;
		count++;
	}
	return count;
}

static void save(struct core *core)
{
	struct error error;
	const int r = cordons_save(core->paths.state_dir, &core->cordons, &error);

	if (r < 0 && !core->cordons_due_usec)
		log_warning("the cordons hold, but are not stored yet: %s", error.message);
	core->cordons_due_usec = r < 0 ? clock_now_usec() + RETRY_USEC : 0;
}

void cordon_advance(struct core *core)
{
	if (add_members(core, &core->cordons) != 0 ||
	    (core->cordons_due_usec && core_is_due(core, core->cordons_due_usec)))
		save(core);
}

static bool is_member_of(const struct cordons *cordons, const struct device *device,
			 const char *pool)
{
	const struct cordon_member *member = cordons_find_member(cordons, device->id);

	return member && text_equal(member->pool, pool);
}

/* The pool that has all of that one's devices that are in a pool, and no others, or NULL. */
static const struct pool *successor_of(const struct core *core, const char *name)
{
	const struct pool *successor = NULL;

	for (size_t i = 0; !successor && i < core->device_count; i++)
		if (is_member_of(&core->cordons, core->devices[i], name))
			successor = core->devices[i]->pool;
	for (size_t i = 0; successor && i < core->device_count; i++) {
		const struct device *device = core->devices[i];

		if (device->pool && !device->share_of[0] &&
		    (device->pool == successor) != is_member_of(&core->cordons, device, name))
			return NULL;
	}
	return successor;
}

static int rename_pool(struct cordons *cordons, const char *from, const char *to)
{
	int r = strv_contains(&cordons->pools, to) ? 0 : strv_add(&cordons->pools, to);

	for (size_t i = 0; r == 0 && i < cordons->member_count; i++)
		if (text_equal(cordons->members[i].pool, from))
			r = text_replace(&cordons->members[i].pool, to);
	if (r < 0)
		return r;
	log_info("pool %s is cordoned, since it has the devices of cordoned pool %s", to, from);
	strv_remove(&cordons->pools, from);
	return 0;
}

void cordon_reconfigure(struct core *core)
{
	bool renamed = false;

	for (size_t i = core->cordons.pools.count; core->config->pool_count > 0 && i-- > 0;) {
		CLEANUP(pointer_free) char *name = strdup(core->cordons.pools.items[i]);
		const struct pool *successor;

		if (!name || config_pool(core->config, name))
			continue;
		successor = successor_of(core, name);
		if (successor && rename_pool(&core->cordons, name, successor->name) == 0)
			renamed = true;
		else
			log_warning("pool %s is cordoned, but is not in the configuration", name);
	}
	if (renamed)
		save(core);
	cordon_advance(core);
}

static bool has_members(const struct cordons *cordons, const char *pool)
{
	for (size_t i = 0; i < cordons->member_count; i++)
		if (text_equal(cordons->members[i].pool, pool))
			return true;
	return false;
}

/* A pool that is not in the config is forgotten with the last of its devices. */
static void drop_member(const struct core *core, struct cordons *cordons, size_t index)
{
	CLEANUP(pointer_free) char *pool = TAKE_PTR(cordons->members[index].pool);

	cordons_remove_member(cordons, index);
	if (!config_pool(core->config, pool) && !has_members(cordons, pool))
		strv_remove(&cordons->pools, pool);
}

static bool is_opened(const struct core *core, const struct cordon_member *member, const char *name,
		      bool is_pool)
{
	const struct device *device = device_find(core, member->id);

	if (!is_pool)
		return text_equal(member->id, name);
	return text_equal(member->pool, name) ||
	       (device && device->pool && text_equal(device->pool->name, name));
}

int cordon_set(struct core *core, const char *target, bool closed, enum cordon_kind *ret_kind,
	       struct error *error)
{
	CLEANUP(cordons_clear) struct cordons changed = { 0 };
	const struct cordons previous = core->cordons;
	const bool is_pool = config_pool(core->config, target) ||
			     (!closed && strv_contains(&previous.pools, target));
	const struct device *device = is_pool ? NULL : cordon_find_device(core, target);
	const char *pf = is_pool ? NULL : find_pf(core, target);
	const char *name = pf ?: device ? device->id : target;
	const enum cordon_kind kind = is_pool ? CORDON_POOL : pf ? CORDON_PF : CORDON_DEVICE;
	struct strv *list = is_pool ? &changed.pools : pf ? &changed.pfs : &changed.devices;
	const bool is_listed =
		strv_contains(&previous.devices, target) || cordons_find_member(&previous, target);
	int r;

	if (!is_pool && !pf && !device && (closed || !is_listed))
		return error_set(error, -ENOENT,
				 "%s is neither a pool, a PF nor a device of a pool", target);
	if (cordons_copy(&previous, &changed) < 0)
		return error_no_memory(error);
	strv_remove(list, name);
	/* It may have been cordoned as a device, before its VFs were of any use. */
	if (pf)
		strv_remove(&changed.devices, name);
	for (size_t i = changed.member_count; !closed && i-- > 0;)
		if (is_opened(core, &changed.members[i], name, is_pool))
			drop_member(core, &changed, i);
	if ((closed && strv_add(list, name) < 0) || add_members(core, &changed) < 0)
		return error_no_memory(error);
	r = cordons_save(core->paths.state_dir, &changed, error);
	if (r < 0)
		return r;

	core->cordons = changed;
	changed = previous;
	*ret_kind = kind;
	log_info("%s %s %s", closed ? "cordoned" : "uncordoned", cordon_kind_name(kind), name);
	workloads_retry(core, true);
	return 0;
}
