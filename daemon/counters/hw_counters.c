/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/hw_counters.h"

#include "base/clock.h"
#include "base/log.h"
#include "core/view.h"
#include "counters/table.h"
#include "kernel/ns/netns.h"

/* Prometheus takes a series for dead after five minutes, so nobody scrapes less often. */
static const struct sampler_timing default_timing = {
	.rest_usec = USEC_PER_SEC,
	.period_usec = 5 * USEC_PER_SEC,
	.linger_usec = 300 * USEC_PER_SEC,
	.fresh_usec = 15 * USEC_PER_SEC,
};

struct hw_lease {
	struct hw_totals totals;
	struct sample_target *pf; /* NULL: it is no VF */
	struct sample_target *rdma; /* NULL: it has no RDMA */
	uint32_t vf_index;
	uint64_t since_usec; /* a read that began earlier may have seen another workload's time */
};

struct hw_counters {
	const struct core *core;
	const char *runtime_dir;
	struct observer observer;
	struct sampler *sampler;
	struct table leases; /* by token */
	bool stopping;
	uint64_t logged_usec;
};

static int add_vf(struct hw_lease *own, const struct reading *reading)
{
	const struct vf_counters *vf = vf_statistics_find(&reading->vfs, own->vf_index);
	struct counts *sums = &own->totals.parts[HW_TOTALS_VF];
	CLEANUP(counts_clear) struct counts counts = { 0 };

	/* Taken for a reset, the zeroes would have the next reading count the VF's past again. */
	if (vf && vf_counters_are_blank(vf) && sums->count) {
		for (size_t i = 0; i < sums->count; i++)
			sums->items[i].current = true;
		return 0;
	}
	for (enum vf_counter i = 0; vf && i < VF_COUNTER_COUNT; i++)
		if (counts_add(&counts, vf_counter_keys[i], vf->value[i]) < 0)
			return -ENOMEM;
	return counts_accumulate(sums, &counts);
}

static int add_port(struct hw_lease *own, const struct sample_target *port)
{
	struct counts *parts = own->totals.parts;
	const int traffic =
		counts_accumulate(&parts[HW_TOTALS_RDMA_TRAFFIC], &port->reading.rdma_traffic);
	const int events =
		counts_accumulate(&parts[HW_TOTALS_RDMA_EVENTS], &port->reading.rdma_events);

	return traffic ? traffic : events;
}

/* Totals are stored before they are served, so that no restart can serve less. */
static void on_reading(void *userdata, struct sample_target *target)
{
	const struct vf_statistics *vfs = &target->reading.vfs;
	struct hw_counters *hw = userdata;
	struct error error;

	for (size_t i = 0; i < vfs->count; i++)
		for (enum vf_counter k = 0; k < VF_COUNTER_COUNT; k++)
			target->keeps[k] |= vfs->items[i].value[k] > 0;

	for (size_t i = 0; target->kind != TARGET_HCA && i < hw->leases.count; i++) {
		const char *token = hw->leases.items[i].key;
		struct hw_lease *own = hw->leases.items[i].value;
		int news;

		if ((target != own->pf && target != own->rdma) ||
		    target->read_usec < own->since_usec)
			continue;
		news = target == own->pf ? add_vf(own, &target->reading) : add_port(own, target);
		if (news && hw_totals_save(hw->runtime_dir, token, &own->totals, &error) < 0 &&
		    log_allowed(&hw->logged_usec))
			log_about(LOG_WARNING, NULL, target->card,
				  "its workloads' counters may fall at a restart: %s",
				  error.message);
	}
}

static struct sample_target *need_pf(struct hw_counters *hw, const struct device_view *device)
{
	const char *pf_pci = device->hardware->pf_pci;
	struct sample_target *target = sampler_need(hw->sampler, TARGET_PF, pf_pci, pf_pci);

	if (target && device->present)
		target->pf_ifindex = device->info->pf_ifindex;
	return target;
}

static void need_hca(struct hw_counters *hw, const struct device_view *hca)
{
	struct sample_target *target = sampler_need(hw->sampler, TARGET_HCA, hca->id, hca->id);

	if (target)
		target->port = hca->info->rdma;
}

/* The HCA may have left its pool, and then only the lease tells of its port. */
static struct sample_target *need_hca_of_share(struct hw_counters *hw, const struct lease *lease)
{
	const struct device_id hca = hardware_hca_of(lease->hardware.id);
	struct sample_target *target = sampler_need(hw->sampler, TARGET_HCA, hca.text, hca.text);

	if (target && !target->port.name[0])
		target->port = lease->rdma.device;
	return target;
}

static struct sample_target *need_port(struct hw_counters *hw,
				       const struct attachment_view *attachment)
{
	const struct lease *lease = attachment->lease;
	const struct hardware *hardware = &lease->hardware;
	struct sample_target *target =
		sampler_need(hw->sampler, TARGET_PORT, lease->token,
			     hardware->is_vf ? hardware->pf_pci : hardware->id);

	if (target) {
		target->port = lease->rdma.device;
		target->netns_fd = lease->rdma.moved ? attachment->netns->fd : -1;
	}
	return target;
}

static void link_target(struct hw_counters *hw, struct sample_target **slot,
			struct sample_target *target)
{
	if (target && target != *slot)
		sampler_hurry(hw->sampler, target);
	*slot = target;
}

static void need_lease(struct hw_counters *hw, const struct device_view *device)
{
	const struct lease *lease = device->attachment.lease;
	/* A VF can be a shared HCA, and what its PF counts is then no one workload's. */
	const bool own_vf = lease->hardware.is_vf && !lease_is_share(lease);
	struct sample_target *rdma = NULL;
	struct hw_lease *own;
	struct error error;

	if (!own_vf && !lease_has_rdma(lease))
		return;
	own = table_need(&hw->leases, lease->token, sizeof(*own));
	if (!own)
		return;
	if (!own->since_usec) {
		own->since_usec = clock_now_usec();
		if (hw_totals_load(hw->runtime_dir, lease->token, &own->totals, &error) < 0)
			log_about(LOG_WARNING, owner_title(&lease->owner).text, device->id,
				  "its hardware counters start from zero again: %s", error.message);
	}
	own->vf_index = lease->hardware.vf_index;
	if (lease_has_rdma(lease))
		rdma = lease_is_share(lease) ? need_hca_of_share(hw, lease)
					     : need_port(hw, &device->attachment);
	link_target(hw, &own->rdma, rdma);
	link_target(hw, &own->pf, own_vf ? need_pf(hw, device) : NULL);
}

static bool drop_lease(void *userdata, const char *token, void *value)
{
	const struct hw_counters *hw = userdata;

	hw_totals_clear(&((struct hw_lease *)value)->totals);
	if (!hw->stopping)
		hw_totals_remove(hw->runtime_dir, token);
	return true;
}

static void follow(void *userdata)
{
	struct hw_counters *hw = userdata;
	const bool free_vfs_too = view_config(hw->core)->metrics_exporter_names;
	struct device_view device;

	for (size_t i = 0; view_device(hw->core, i, &device); i++) {
		if (device.attachment.attached && device.attachment.workload)
			need_lease(hw, &device);
		if (device.is_hca && device.info->rdma.name[0])
			need_hca(hw, &device);
		if (free_vfs_too && device.pool && device.info->hardware.is_vf &&
		    device.info->pf_ifindex)
			need_pf(hw, &device);
	}
	table_sweep(&hw->leases, drop_lease, hw);
	sampler_sweep(hw->sampler);
}

int hw_counters_new(struct loop *loop, struct core *core, const struct sampler_timing *timing,
		    struct hw_counters **ret, struct error *error)
{
	CLEANUP(hw_counters_free) struct hw_counters *hw = malloc(sizeof(*hw));
	int r;

	if (!hw)
		return error_no_memory(error);
	*hw = (struct hw_counters){ .core = core,
				    .runtime_dir = view_paths(core)->runtime_dir,
				    .observer = { .reconciled = follow, .userdata = hw } };
	r = sampler_new(loop, timing ? timing : &default_timing, on_reading, hw, &hw->sampler);
	if (r < 0)
		return error_errno(error, r, "cannot set up the hardware counters");
	follow(hw);
	hw_totals_retain(hw->runtime_dir, &hw->leases);
	view_observe(core, &hw->observer);
	*ret = TAKE_PTR(hw);
	return 0;
}

void hw_counters_free(struct hw_counters **pointer)
{
	struct hw_counters *hw = TAKE_PTR(*pointer);

	if (!hw)
		return;
	view_stop_observing(&hw->observer);
	hw->stopping = true;
	table_sweep(&hw->leases, drop_lease, hw);
	sampler_free(&hw->sampler);
	free(hw);
}

struct sampler *hw_counters_sampler(const struct hw_counters *hw)
{
	return hw->sampler;
}

/* Objects are told apart by namespace, so two shares of one HCA would each show all of them. */
static bool is_first_share(struct hw_counters *hw, const struct attachment_view *attachment,
			   const struct sample_target *hca)
{
	const struct lease *lease;

	for (size_t i = 0;
	     (lease = view_workload_lease(attachment->workload, i)) && lease != attachment->lease;
	     i++) {
		const struct hw_lease *other = table_find(&hw->leases, lease->token);

		if (other && other->rdma == hca)
			return false;
	}
	return true;
}

static bool is_fresh(const struct hw_counters *hw, const struct hw_lease *own,
		     const struct sample_target *target)
{
	return target && target->read_usec >= own->since_usec &&
	       sampler_is_fresh(hw->sampler, target->read_usec);
}

struct hw_reading hw_counters_read(struct hw_counters *hw, const struct device_view *device)
{
	const struct attachment_view *attachment = &device->attachment;
	const struct hw_lease *own = table_find(&hw->leases, attachment->lease->token);
	struct hw_reading reading = { 0 };
	const struct reading *port;

	if (!own || !attachment->workload)
		return reading;
	if (is_fresh(hw, own, own->pf)) {
		reading.vf = own->totals.parts[HW_TOTALS_VF];
		reading.vf_keeps = own->pf->keeps;
	}
	reading.failing = (own->pf && sampler_is_failing(hw->sampler, own->pf)) ||
			  (own->rdma && sampler_is_failing(hw->sampler, own->rdma));
	if (!is_fresh(hw, own, own->rdma))
		return reading;
	port = &own->rdma->reading;
	if (own->rdma->kind == TARGET_HCA) {
		reading.has_objects =
			port->has_objects && is_first_share(hw, attachment, own->rdma);
		reading.objects = reading_objects_of(port, attachment->netns->inode);
		return reading;
	}
	reading.rdma_traffic = own->totals.parts[HW_TOTALS_RDMA_TRAFFIC];
	reading.rdma_events = own->totals.parts[HW_TOTALS_RDMA_EVENTS];
	reading.has_objects = port->has_objects;
	reading.objects = port->objects;
	return reading;
}
