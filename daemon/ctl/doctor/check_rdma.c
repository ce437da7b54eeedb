/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "kernel/rdma/verbs.h"
#include "kernel/scan/rdma_fitness.h"

#define PROVIDERS_ADVICE \
	"install ibverbs-providers (libibverbs on Red Hat's systems), and restart vfplug"

static void check_mode(struct doctor *doctor, const struct pool *shared, const struct pool *owned)
{
	if (shared && doctor->rdma_mode == RDMA_EXCLUSIVE) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "pool %s shares its HCAs, and the kernel's RDMA mode is exclusive",
			    shared->name);
		doctor_advise(
			doctor,
			"put `options ib_core netns_mode=1` in /etc/modprobe.d and reboot, or run `rdma system set netns shared`");
	} else if (owned && !shared && doctor->rdma_mode == RDMA_SHARED) {
		doctor_find(
			doctor, SEVERITY_WARNING,
			"the kernel's RDMA mode is shared, so every pod can list the RDMA devices of pool %s",
			owned->name);
		doctor_advise(
			doctor,
			"put `options ib_core netns_mode=0` in /etc/modprobe.d and reboot, or run `rdma system set netns exclusive` while there is no other network namespace");
	}
}

static void check_provider(struct doctor *doctor, const struct pool *pool,
			   const struct rdma_device *device)
{
	CLEANUP(verbs_port_clear) struct verbs_port port = { 0 };
	struct error error;
	int r;

	if (!device->nodes[RDMA_NODE_UVERBS].path[0]) {
		doctor_find(doctor, SEVERITY_ERROR, "%s of pool %s has no uverbs node",
			    device->name, pool->name);
		doctor_advise(doctor,
			      "run `modprobe ib_uverbs`, and name it in /etc/modules-load.d");
		return;
	}
	r = verbs_probe(-1, device, 0, &port, &error);
	if (r == 0)
		return;
	doctor_find(doctor, SEVERITY_ERROR, "libibverbs cannot use %s of pool %s: %s", device->name,
		    pool->name, error.message);
	doctor_advise(doctor, "%s",
		      r == -ENODEV
			      ? PROVIDERS_ADVICE
			      : "look for the driver's messages in `dmesg`, and try `ibv_devinfo`");
}

/* What no module or package would mend. NULL if there is nothing like that. */
static const char *misfit_of(const struct doctor *doctor, const struct pooled *member)
{
	const struct device_info *info = &member->info;

	if (member->leased || member->planned)
		return NULL;
	if (member->pool->mode == POOL_SHARED && info->enslaved)
		return RDMA_ENSLAVED_REASON;
	return rdma_misfit_reason(info, member->pool->is_rdma, doctor->rdma_mode);
}

/* Returns whether it found any. */
static bool check_fit(struct doctor *doctor, const struct pool *pool)
{
	struct device_list misfits = { 0 };
	const char *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];
		const char *reason = member->pool == pool ? misfit_of(doctor, member) : NULL;

		count += member->pool == pool;
		first = first ?: reason;
		if (reason)
			device_list_add(&misfits, member->info.hardware.id);
	}
	if (!first)
		return false;
	doctor_find(doctor, misfits.count == count ? SEVERITY_ERROR : SEVERITY_WARNING,
		    "pool %s cannot use %s: %s", pool->name, misfits.text, first);
	doctor_advise(doctor, "change that, or leave the device out of the selectors");
	return true;
}

/* One device of each driver stands for its provider. */
static void check_pool(struct doctor *doctor, const struct pool *pool)
{
	CLEANUP(strv_clear) struct strv drivers = { 0 };
	struct device_list without = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];
		const struct device_info *info = &member->info;

		count += member->pool == pool;
		if (member->pool != pool || member->leased || misfit_of(doctor, member))
			continue;
		if (!info->rdma.name[0]) {
			device_list_add(&without, info->hardware.id);
		} else if (!strv_contains(&drivers, info->hardware.driver)) {
			if (strv_add(&drivers, info->hardware.driver) < 0)
				doctor_no_memory(doctor);
			check_provider(doctor, pool, &info->rdma);
		}
	}
	if (without.count == 0)
		return;
	doctor_find(doctor, without.count == count ? SEVERITY_ERROR : SEVERITY_WARNING,
		    "pool %s is for RDMA, and there is no RDMA device for %s", pool->name,
		    without.text);
	doctor_advise(
		doctor,
		"load the card's RDMA driver, such as mlx5_ib, irdma or bnxt_re, and turn RDMA on in its firmware");
}

bool check_rdma(struct doctor *doctor)
{
	const struct config *config = doctor->config;
	const struct pool *shared = NULL, *owned = NULL;
	bool found = false;

	for (size_t i = 0; i < config->pool_count; i++)
		found |= check_fit(doctor, &config->pools[i]);
	for (size_t i = config->pool_count; i-- > 0;)
		if (config->pools[i].mode == POOL_SHARED)
			shared = &config->pools[i];
		else if (config->pools[i].is_rdma)
			owned = &config->pools[i];
	if (!shared && !owned)
		return found;
	if (doctor->rdma_mode == RDMA_ABSENT) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "pool %s is for RDMA, which the kernel has not loaded",
			    (shared ?: owned)->name);
		doctor_advise(
			doctor,
			"install rdma-core, or run `modprobe -a ib_uverbs rdma_ucm` and load the card's RDMA driver");
		return true;
	}
	check_mode(doctor, shared, owned);
	for (size_t i = 0; i < config->pool_count; i++)
		if (config->pools[i].is_rdma)
			check_pool(doctor, &config->pools[i]);
	return true;
}
