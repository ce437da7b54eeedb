/* SPDX-License-Identifier: Apache-2.0 */
#include "core/allocate.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/error.h"
#include "base/text.h"
#include "core/attachment_list.h"
#include "core/availability.h"
#include "core/call.h"
#include "core/conflict.h"
#include "core/allocator.h"
#include "core/device.h"
#include "core/num_vfs.h"
#include "core/request.h"
#include "core/trial.h"
#include "core/workload.h"
#include "ipam/cni_network.h"
#include "kernel/pci/numa.h"
#include "model/tuning.h"

#include "vfplug.h"

static void describe_device(const struct device *device, struct lease *lease)
{
	const struct pool *pool = device->pool;
	const struct lease *leaving = device->attachment ? device->attachment->lease : NULL;

	lease->kind = pool_kind(pool, device->info.hardware.link_type);
	lease->hardware = *device_hardware(device);
	lease->reset = pool->reset;
	lease->allow_default_route = pool->allow_default_route;
	lease->allow_no_iommu = pool->allow_no_iommu;
	lease->rate_by_admission = pool->rate_guarantee == RATE_BY_ADMISSION;
	lease->vhost_net = pool->need_vhost_net;
	if (lease_has_user_driver(lease))
		lease->group_node = device->info.group.node;
	if (!pool->is_rdma)
		return;
	lease->rdma.device = leaving ? leaving->rdma.device : device->info.rdma;
	lease->rdma.needs_active_port = pool->require_carrier;
	lease->rdma.limits = pool->rdma_limits;
}

/* The second leg is reserved right after the first. */
static void number_bond(const struct workload *workload, uint64_t token, struct bond *bond)
{
	if (bond->leg == BOND_FIRST_LEG)
		bond->ifindex = BOND_IFINDEX_FIRST + (uint32_t)(token % BOND_IFINDEX_COUNT);
	else if (bond->leg == BOND_SECOND_LEG)
		bond->ifindex = workload->attachments[workload->attachment_count - 1]
					->lease->settings.bond.ifindex;
}

static int make_lease(const struct workload *workload, const struct iface_request *iface,
		      const struct device *device, struct lease **ret)
{
	CLEANUP(lease_free) struct lease *lease = calloc(1, sizeof(*lease));
	uint64_t token;

	if (!lease)
		return -ENOMEM;
	/* It has to be unique and no more, so it does not wait for entropy. */
	if (getrandom(&token, sizeof(token), GRND_INSECURE) < 0)
		return -errno;
	TEXT_FORMAT(lease->token, "%016" PRIx64, token);
	TEXT_COPY(lease->boot_id, workload->core->boot_id);
	lease->position = request_free_position(workload);
	lease->policy_hash = iface->policy->hash;
	describe_device(device, lease);
	if (attachment_keep_labels(workload, &lease->labels) < 0 ||
	    text_replace(&lease->pool, device->pool->name) < 0 ||
	    text_replace(&lease->policy, iface->policy->name) < 0 ||
	    text_replace(&lease->call, workload->call ? workload->call->key : NULL) < 0 ||
	    text_replace(&lease->network_title, iface->network_title) < 0 ||
	    owner_assign(&lease->owner, &workload->owner) < 0 ||
	    settings_copy(&iface->settings, &lease->settings) < 0)
		return -ENOMEM;
	number_bond(workload, token, &lease->settings.bond);
	*ret = TAKE_PTR(lease);
	return 0;
}

static int reserve_all(struct workload *workload, const struct plan *plan,
		       const struct candidates *candidates, struct error *error)
{
	const size_t first = workload->attachment_count;
	int r = 0;

	if (first + plan->count > VFPLUG_INTERFACES_MAX)
		return error_set(error, -E2BIG, "that would pass the limit of %u interfaces",
				 VFPLUG_INTERFACES_MAX);
	if (!workload_is_adding(workload))
		workload->owner.interface_count = (uint32_t)plan->count;
	for (size_t i = 0; r == 0 && i < plan->count; i++) {
		struct device *device = candidates->devices[plan->ifaces[i].candidate];
		struct lease *lease = NULL;

		r = make_lease(workload, &plan->ifaces[i], device, &lease);
		if (r == 0 && workload->trial)
			workload->trial->reserved = true;
		else if (r == 0)
			trials_yield(workload->core, lease);
		if (r == 0 && !attachment_new(workload->core, device, workload, &lease))
			r = -ENOMEM;
		if (r < 0)
			error_errno(error, r, "cannot reserve the devices");
		else
			r = conflict_check_addresses(workload->attachments[first + i], error);
	}
	while (r < 0 && workload->attachment_count > first)
		attachment_free(workload->attachments[first]);
	return r;
}

static void add_pf_problem(const struct core *core, const struct plan *plan, struct error *error)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct pool *pool =
			config_pool(core->config, plan->ifaces[i].interface->pool);
		const char *problem = num_vfs_problem(core, pool);

		if (problem) {
			error_set(error, 0, "%s; %s", error->message, problem);
			return;
		}
	}
}

static int refuse_nodes(const struct plan *plan, const struct candidates *candidates,
			struct error *error)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct pool *pool = candidates->devices[plan->ifaces[i].candidate]->pool;

		if (pool_needs_nodes(pool))
			return error_set(
				error, -EOPNOTSUPP,
				"pool %s needs device nodes in the container, and its engine made it without them; that takes Kubernetes with NRI, or podman with the precreate hook (see vfplugctl doctor)",
				pool->name);
	}
	return 0;
}

/* Addresses that a pod asked for replace the plugin's, but they are on the same network. */
static int add_ipam_routing(struct plan *plan, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < plan->count; i++) {
		struct iface_request *iface = &plan->ifaces[i];
		const char *ipam = iface->interface->settings.ipam;

		if (ipam && !iface->settings.ipam)
			r = cni_network_apply(ipam, &iface->settings.addressing, error);
	}
	return r;
}

/* Once the allocators have told what they know of its CPUs. */
static int settle_interrupts(const struct workload *workload, struct plan *plan,
			     struct error *error)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct iface_request *iface = &plan->ifaces[i];
		struct tuning *tuning = iface->settings.tuning;

		if (!tuning || !tuning->irqs_follow_workload)
			continue;
		if (!iface->cpus || !numa_is_pinned(iface->cpus))
			return error_set(
				error, -ENODATA, "policy %s has irqAffinity: workload, and %s",
				iface->policy->name,
				workload_is_pod(workload)
					? "the pod has no dedicated CPUs that sources.kubelet knows of"
					: "the workload is not pinned to some of the CPUs");
		if (text_replace(&tuning->irq_cpus, iface->cpus) < 0)
			return error_no_memory(error);
	}
	return 0;
}

int allocate_devices(struct workload *workload, struct plan *plan, struct error *error)
{
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	CLEANUP(strv_clear) struct strv taken = { 0 };
	const struct core *core = workload->core;
	int r = workload->netns.fd < 0 ? 0 : netns_link_names(&workload->netns, &taken);

	/* One that is lost at the moment comes back under its name. */
	for (size_t i = 0; r == 0 && i < workload->attachment_count; i++) {
		const struct settings *settings = &workload->attachments[i]->lease->settings;

		r = strv_add(&taken, settings->name);
		if (r == 0 && settings->bond.leg)
			r = strv_add(&taken, settings->bond.name);
	}
	if (r < 0)
		return error_errno(error, r, "cannot list the workload's links");
	for (size_t i = 0; i < plan->count; i++) {
		plan->ifaces[i].cpus = workload->cpus;
		plan->ifaces[i].numa_nodes = workload->numa_nodes;
		plan->ifaces[i].numa_unknown =
			workload_is_pod(workload)
				? "a pod's CPUs are known only through sources.kubelet"
				: "it has no process that is pinned to some of the CPUs";
	}
	r = plan_name(plan, &taken, error);
	if (r == 0)
		r = add_ipam_routing(plan, error);
	if (r < 0)
		return r;
	if (candidates_list(core, &candidates) < 0)
		return error_no_memory(error);
	r = workload->trial
		    ? trial_narrow(workload, &candidates, error)
		    : allocators_constrain(core, &workload->owner, plan, &candidates, error);
	if (r == 0)
		r = settle_interrupts(workload, plan, error);
	if (r == 0)
		r = plan_choose(plan, candidates.items, candidates.count, NULL, error);
	if (r == 0 && workload->no_device_nodes)
		r = refuse_nodes(plan, &candidates, error);
	if (r == -ENOSPC)
		add_pf_problem(core, plan, error);
	if (r < 0)
		return r;
	return reserve_all(workload, plan, &candidates, error);
}
