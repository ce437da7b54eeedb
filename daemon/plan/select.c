/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/select.h"

#include <net/if_arp.h>

#include "base/text.h"
#include "model/driver.h"
#include "config/config.h"

static bool text_holds(const struct strv *accepted, const char *value)
{
	return accepted->count == 0 || (value[0] && strv_contains(accepted, value));
}

static bool glob_holds(const struct strv *globs, const char *value)
{
	return globs->count == 0 || (value[0] && strv_matches(globs, value));
}

static bool pci_id_holds(const struct strv *accepted, const struct hardware *hardware, uint16_t id)
{
	char text[sizeof("ffff")] = "";

	if (hardware->pci[0])
		TEXT_FORMAT(text, "%04x", id);
	return text_holds(accepted, text);
}

static bool mac_holds(const struct strv *accepted, const struct hwaddr *mac)
{
	return accepted->count == 0 || strv_contains(accepted, hwaddr_text(mac).text);
}

/* With a NULL vf_index, any range will do. */
static bool pf_holds(const struct pf_selectors *accepted, const char *pf, const uint32_t *vf_index)
{
	for (size_t i = 0; pf[0] && i < accepted->count; i++) {
		const struct pf_selector *item = &accepted->items[i];

		if (text_equal(item->pf, pf) &&
		    (!vf_index || (*vf_index >= item->first_vf && *vf_index <= item->last_vf)))
			return true;
	}
	return accepted->count == 0;
}

static const char *link_type_name(uint16_t link_type)
{
	if (link_type == ARPHRD_ETHER)
		return "ether";
	return link_type == ARPHRD_INFINIBAND ? "infiniband" : "";
}

static bool selectors_hold(const struct selectors *selectors, const struct hardware *hardware)
{
	const char *pf_name = hardware->is_vf ? hardware->pf_name : "";
	const char *pf_pci = hardware->is_vf ? hardware->pf_pci : "";

	return pf_holds(&selectors->pf_names, pf_name, &hardware->vf_index) &&
	       pf_holds(&selectors->root_devices, pf_pci, &hardware->vf_index) &&
	       text_holds(&selectors->drivers, hardware->driver) &&
	       text_holds(&selectors->pci_addresses, hardware->pci) &&
	       text_holds(&selectors->link_types, link_type_name(hardware->link_type)) &&
	       glob_holds(&selectors->if_names, hardware->name) &&
	       mac_holds(&selectors->mac_addresses, &hardware->mac) &&
	       pci_id_holds(&selectors->vendors, hardware, hardware->vendor) &&
	       pci_id_holds(&selectors->devices, hardware, hardware->device) &&
	       pci_id_holds(&selectors->pf_devices, hardware, hardware->pf_device);
}

bool pool_would_select(const struct pool *pool, const struct hardware *hardware)
{
	return (pool->mode == POOL_SHARED || (pool->mode == POOL_SRIOV) == hardware->is_vf) &&
	       selectors_hold(&pool->selectors, hardware);
}

const struct pool *select_pool(const struct config *config, const struct hardware *hardware)
{
	/* No other pool gets a device that may turn out to be an undecided one's. */
	for (size_t i = 0; i < config->undecided_pool_count; i++)
		if (pool_would_select(&config->undecided_pools[i], hardware))
			return NULL;
	for (size_t i = 0; i < config->pool_count; i++) {
		const struct pool *pool = &config->pools[i];

		if (pool->selection != NOT_SELECTED && pool_would_select(pool, hardware))
			return pool->selection == SELECTED ? pool : NULL;
	}
	return NULL;
}

const struct pool *select_pool_as_found(const struct config *config,
					const struct hardware *hardware,
					const struct original_driver *original)
{
	const char *digits = text_after(hardware->name, STRAY_NAME_PREFIX);
	struct hardware before = *hardware;

	if (!hardware->pci[0] && digits && strlen(digits) == STRAY_NAME_DIGITS)
		return NULL;
	TEXT_COPY(before.driver, original->driver);
	TEXT_COPY(before.name, original->name);
	before.mac = original->mac;
	before.link_type = original->link_type ?: hardware->link_type;
	return (original->known ? select_pool(config, &before) : NULL)
		       ?: select_pool(config, hardware);
}

static bool has_pf_names(const struct pool *pool)
{
	return pool->selectors.pf_names.count || pool->selectors.root_devices.count;
}

/* A VF has its PF's vendor and link type, so a pool that could never take the VFs changes no PF.
 * The config allows the other selectors, which describe VFs alone, only beside names. */
static bool pool_is_for_pf(const struct pool *pool, const struct hardware *pf)
{
	const struct selectors *selectors = &pool->selectors;

	return !pf->is_vf && pool->mode == POOL_SRIOV &&
	       (has_pf_names(pool) ||
		(pf->vf_device && pci_id_holds(&selectors->devices, pf, pf->vf_device))) &&
	       pf_holds(&selectors->pf_names, pf->name, NULL) &&
	       pf_holds(&selectors->root_devices, pf->pci, NULL) &&
	       pci_id_holds(&selectors->vendors, pf, pf->vendor) &&
	       pci_id_holds(&selectors->pf_devices, pf, pf->device) &&
	       text_holds(&selectors->link_types, link_type_name(pf->link_type));
}

int32_t pool_num_vfs_on(const struct pool *pool, const struct hardware *pf)
{
	return pool->num_vfs >= 0 && pool_is_for_pf(pool, pf) ? pool->num_vfs : -1;
}

int32_t select_num_vfs(const struct config *config, const struct hardware *pf)
{
	int32_t unnamed = -1;

	for (size_t i = 0; i < config->pool_count; i++) {
		const int32_t count = pool_num_vfs_on(&config->pools[i], pf);

		if (count >= 0 && has_pf_names(&config->pools[i]))
			return count;
		if (unnamed < 0)
			unnamed = count;
	}
	return unnamed;
}

uint32_t select_pf_mtu(const struct config *config, const struct hardware *pf)
{
	uint32_t mtu = 0;

	for (size_t i = 0; i < config->pool_count; i++)
		if (config->pools[i].pf_mtu > mtu && pool_is_for_pf(&config->pools[i], pf))
			mtu = config->pools[i].pf_mtu;
	return mtu;
}

bool select_names_pf(const struct config *config, const struct hardware *pf)
{
	for (size_t i = 0; i < config->pool_count; i++) {
		const struct pool *pool = &config->pools[i];

		if ((pool->num_vfs >= 0 || pool->pf_mtu) && has_pf_names(pool) &&
		    pool_is_for_pf(pool, pf))
			return true;
	}
	return false;
}

const char *select_why_pf_kept(const struct config *config, const struct hardware *pf,
			       bool default_route, bool enslaved)
{
	const struct pool *pool;

	if (select_names_pf(config, pf))
		return NULL;
	if (default_route)
		return "it carries a default route, so only a pool that has it in pfNames or rootDevices may change it";
	if (enslaved)
		return "it is enslaved, so only a pool that has it in pfNames or rootDevices may change it";
	pool = select_pool(config, pf);
	if (pool && pool->mode == POOL_HOST_DEVICE)
		return "a hostDevice pool lends it whole, so only a pool that has it in pfNames or rootDevices may change it";
	return NULL;
}

uint32_t select_rail(const struct pool *pool, const struct hardware *hardware)
{
	const char *name = pool->rails_are_pfs ? hardware->pf_name : hardware->name;
	const char *pci = pool->rails_are_pfs ? hardware->pf_pci : hardware->pci;

	for (uint32_t i = 0; i < pool->rails.count; i++)
		if (text_equal(pool->rails.items[i], name) ||
		    text_equal(pool->rails.items[i], pci) ||
		    (pool->selectors.mac_addresses.count &&
		     text_equal(pool->rails.items[i], hwaddr_text(&hardware->mac).text)))
			return i + 1;
	return pool->rails.count ? RAIL_NONE : RAIL_BY_ADDRESS;
}

unsigned select_needs(const struct pool *pool, const struct settings *settings)
{
	unsigned needs = settings_needs(settings);

	if (pool && pool->rate_guarantee == RATE_BY_ADMISSION)
		needs &= ~(1U << VF_MIN_TX_RATE);
	if (pool && (needs & NEED_MAC) && (pool_flags(pool) & KIND_USER_DRIVER))
		needs |= NEED_MAC_WITHOUT_LINK;
	return needs;
}
