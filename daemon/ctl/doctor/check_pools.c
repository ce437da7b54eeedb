/* SPDX-License-Identifier: Apache-2.0 */
/* Whether the pools find their PFs and devices. */
#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"
#include "plan/select.h"

static const char *name_of(const struct hardware *hardware)
{
	return hardware->name[0] ? hardware->name : hardware->id;
}

static const struct device_info *find_pf(const struct scan *scan, const char *name)
{
	for (size_t i = 0; i < scan->count; i++)
		if (text_equal(scan->items[i].hardware.name, name) ||
		    text_equal(scan->items[i].hardware.pci, name))
			return &scan->items[i];
	return NULL;
}

static bool is_first_mention(const struct pf_selectors *selectors, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (text_equal(selectors->items[i].pf, selectors->items[index].pf))
			return false;
	return true;
}

static void report_too_many(struct doctor *doctor, const struct pool *pool,
			    const struct device_info *pf, const char *name)
{
	doctor_find(doctor, SEVERITY_ERROR, "pool %s asks for %d VFs, and %s can make %u",
		    pool->name, pool->num_vfs, name, pf->total_vfs);
	doctor_advise(doctor, "write `numVfs: %u`, or raise the limit in the card's firmware",
		      pf->total_vfs);
}

static void check_pf(struct doctor *doctor, const struct pool *pool, const char *name)
{
	const struct device_info *pf = find_pf(&doctor->scan, name);

	if (!pf) {
		/* One file may serve nodes with different cards. */
		doctor_find(doctor, SEVERITY_WARNING, "pool %s names the PF %s, which is not here",
			    pool->name, name);
		doctor_advise(
			doctor,
			"correct the name; `ls -d /sys/class/net/*/device/sriov_totalvfs` lists the PFs");
	} else if (pf->total_vfs == 0) {
		doctor_find(doctor, SEVERITY_ERROR, "pool %s names %s, which cannot make VFs",
			    pool->name, name);
		doctor_advise(
			doctor,
			"turn SR-IOV on in the firmware of the machine and of the card, or use `mode: hostDevice`");
	} else if (pool_num_vfs_on(pool, &pf->hardware) > (int32_t)pf->total_vfs) {
		report_too_many(doctor, pool, pf, name);
	} else if (pf->num_vfs == 0 && select_num_vfs(doctor->config, &pf->hardware) <= 0) {
		doctor_find(doctor, SEVERITY_WARNING, "pool %s names %s, which has no VFs",
			    pool->name, name);
		doctor_advise(doctor, "give the pool `numVfs`, up to %u", pf->total_vfs);
	}
}

static void check_pfs(struct doctor *doctor, const struct pool *pool,
		      const struct pf_selectors *selectors)
{
	for (size_t i = 0; i < selectors->count; i++)
		if (is_first_mention(selectors, i))
			check_pf(doctor, pool, selectors->items[i].pf);
}

/* Whether the pool's numVfs reaches the PF by its ids alone. */
static bool sets_num_vfs_unnamed(const struct config *config, const struct pool *pool,
				 const struct device_info *pf)
{
	const int32_t count = pool_num_vfs_on(pool, &pf->hardware);

	return count >= 0 && count == select_num_vfs(config, &pf->hardware) &&
	       !pool->selectors.pf_names.count && !pool->selectors.root_devices.count &&
	       !select_why_pf_kept(config, &pf->hardware, pf->default_route, pf->enslaved);
}

static bool check_unnamed_pfs(struct doctor *doctor, const struct pool *pool)
{
	bool needed = false;

	for (size_t i = 0; i < doctor->scan.count; i++) {
		const struct device_info *pf = &doctor->scan.items[i];

		if (!sets_num_vfs_unnamed(doctor->config, pool, pf))
			continue;
		needed = true;
		if (pool->num_vfs > (int32_t)pf->total_vfs)
			report_too_many(doctor, pool, pf, name_of(&pf->hardware));
	}
	return needed;
}

bool check_sriov(struct doctor *doctor)
{
	bool needed = false;

	for (size_t i = 0; i < doctor->config->pool_count; i++) {
		const struct pool *pool = &doctor->config->pools[i];

		if (pool_absence(pool))
			continue;
		check_pfs(doctor, pool, &pool->selectors.pf_names);
		check_pfs(doctor, pool, &pool->selectors.root_devices);
		needed |= pool->selectors.pf_names.count + pool->selectors.root_devices.count > 0;
		needed |= check_unnamed_pfs(doctor, pool);
	}
	return needed;
}

static void report_empty(struct doctor *doctor, const struct pool *pool)
{
	bool has_pf = false, has_vf = false;

	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];

		if (member->planned || !pool_would_select(pool, &member->info.hardware))
			continue;
		doctor_find(doctor, SEVERITY_ERROR,
			    "pool %s selects no device: pool %s comes first and takes %s",
			    pool->name, member->pool->name, member->info.hardware.id);
		doctor_advise(doctor, "narrow the selectors of pool %s, or put it later",
			      member->pool->name);
		return;
	}
	for (size_t i = 0; i < doctor->scan.count; i++) {
		has_pf |= doctor->scan.items[i].total_vfs > 0;
		has_vf |= doctor->scan.items[i].hardware.is_vf;
	}
	doctor_find(doctor, SEVERITY_ERROR, "pool %s selects no device", pool->name);
	if (pool->mode != POOL_SRIOV || has_vf)
		doctor_advise(
			doctor,
			"compare its selectors with `ip link` and `lspci -Dnnk`: all of them must hold");
	else if (has_pf)
		doctor_advise(doctor, "no PF has VFs: give the pool `pfNames` and `numVfs`");
	else
		doctor_advise(
			doctor,
			"no card here can make VFs: turn SR-IOV on in the firmware, or use `mode: hostDevice`");
}

static const char *refusal_of(const struct pooled *member)
{
	const struct device_info *info = &member->info;
	const char *host_use = host_use_of(info, member->pool->allow_default_route);

	if (!host_use && member->pool->device_type == DEVICE_TYPE_VFIO && !member->leased) {
		if (!info->hardware.pci[0])
			return "it is no PCI function";
		if (info->addressed)
			return "it has an address, and so is not bound to " VFIO_DRIVER;
	}
	if (!host_use && member->pool->needs_address && info->ifindex && !info->addressed)
		return NO_ADDRESS_TO_INHERIT;
	return host_use;
}

/* The kernel loads the module for the first one. */
static void check_ipvlan(struct doctor *doctor, const struct pool *pool)
{
	static char *const words[] = { "modprobe", "--dry-run", "--verbose",
				       "--quiet",  "ipvlan",	NULL };
	CLEANUP(buffer_clear) struct buffer plan = { 0 };

	if (file_exists("/sys/module/ipvlan") || probe_run(words, &plan))
		return;
	doctor_find(doctor, SEVERITY_WARNING,
		    "pool %s has shareLink: ipvlan, and no such module can be found", pool->name);
	doctor_advise(doctor,
		      "run `modprobe ipvlan` on the node, and name it in /etc/modules-load.d");
}

static void check_pool(struct doctor *doctor, const struct pool *pool)
{
	struct device_list refused = { 0 }, unplugged = { 0 };
	const struct device_info *first_unplugged = NULL;
	const char *refusal = NULL;
	size_t count = 0;

	if (pool_absence(pool)) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "pool %s has no devices, so pods that need it are refused here: %s",
			    pool->name, pool_absence(pool));
		doctor_advise(
			doctor,
			pool->selection == UNDECIDED
				? "let the daemon reach the API server, or give --node-label"
				: "label the node, or keep such pods off it with requests or a nodeSelector");
		return;
	}
	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];

		count += member->pool == pool;
		if (member->pool != pool || member->planned || pool->mode == POOL_SHARED)
			continue;
		if (refusal_of(member)) {
			device_list_add(&refused, member->info.hardware.id);
			refusal = refusal ?: refusal_of(member);
		} else if (member->info.no_carrier && pool->require_carrier) {
			device_list_add(&unplugged, member->info.hardware.id);
			first_unplugged = first_unplugged ?: &member->info;
		}
	}
	if (count == 0)
		report_empty(doctor, pool);
	if (pool->share_link == SHARE_IPVLAN)
		check_ipvlan(doctor, pool);
	if (refusal) {
		doctor_find(doctor, refused.count == count ? SEVERITY_ERROR : SEVERITY_WARNING,
			    "pool %s cannot give away %s: %s", pool->name, refused.text, refusal);
		doctor_advise(doctor, "change that, or leave the device out of the selectors");
	}
	if (first_unplugged) {
		const struct hardware *hardware = &first_unplugged->hardware;

		doctor_find(doctor,
			    refused.count + unplugged.count == count ? SEVERITY_ERROR
								     : SEVERITY_WARNING,
			    "pool %s has no carrier for %s", pool->name, unplugged.text);
		doctor_advise(doctor, "run `ip link set %s up`, and check its cable",
			      hardware->is_vf ? hardware->pf_name : name_of(hardware));
	}
}

bool check_pools(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->config->pool_count; i++)
		check_pool(doctor, &doctor->config->pools[i]);
	if (doctor->config->pool_count == 0) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "the configuration has no pool for this node");
		doctor_advise(doctor, "add one, or check the `nodes` of the files in conf.d");
	}
	return true;
}
