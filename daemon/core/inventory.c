/* SPDX-License-Identifier: Apache-2.0 */
#include "core/inventory.h"

#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/progress.h"
#include "core/shares.h"
#include "core/transfer/locate.h"
#include "core/workers.h"
#include "kernel/pci_function.h"
#include "kernel/route_watch.h"
#include "plan/select.h"

#include "vfplug.h"

#define LOOPBACK_IFINDEX 1
#define SETTLING_USEC (30 * USEC_PER_SEC)
/* Long enough for an attach, whose own events are hints too, to end before the survey starts. */
#define HINT_DELAY_USEC (60 * USEC_PER_MSEC)
#define HINT_DELAY_MAX_USEC USEC_PER_SEC

struct survey_job {
	struct job job;
	struct core *core;
	bool with_rdma;
	struct known_links known;
	struct survey survey;
	enum rdma_mode rdma_mode;
	uint64_t cost_usec;
	int result;
	struct error error;
};

size_t inventory_position(const struct core *core, const char *id)
{
	size_t low = 0, high = core->device_count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (strcmp(core->devices[middle]->id, id) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct device *inventory_find(const struct core *core, const char *id)
{
	const size_t i = inventory_position(core, id);

	return i < core->device_count && text_equal(core->devices[i]->id, id) ? core->devices[i]
									      : NULL;
}

struct device *inventory_ensure(struct core *core, const char *id)
{
	struct device *device = inventory_find(core, id);
	const size_t i = inventory_position(core, id);

	if (device)
		return device;
	device = calloc(1, sizeof(*device));
	if (!device || !ARRAY_ADD(core->devices, core->device_count)) {
		free(device);
		return NULL;
	}
	TEXT_COPY(device->id, id);
	TEXT_COPY(device->facts.hardware.id, id);
	TEXT_COPY(device->share_of, hardware_hca_of(id).text);
	device->facts.hardware.numa_node = -1;
	if (pci_function_is_address(id))
		device->origin = origin_load(core->paths.runtime_dir, id);
	memmove(&core->devices[i + 1], &core->devices[i],
		(core->device_count - 1 - i) * sizeof(*core->devices));
	core->devices[i] = device;
	return device;
}

static void device_free(struct device *device)
{
	attachment_free(device->next);
	attachment_free(device->attachment);
	free(device->damage);
	free(device->num_vfs_error);
	free(device->prepare_error);
	free(device);
}

void inventory_prune(struct core *core)
{
	for (size_t i = core->device_count; i-- > 0;) {
		struct device *device = core->devices[i];

		if (device->present || device->attachment || device->damage || device->busy ||
		    device->pinned)
			continue;
		if (device->origin.known)
			origin_remove(core->paths.runtime_dir, device->id);
		device_free(device);
		ARRAY_REMOVE(core->devices, core->device_count, i);
	}
}

void inventory_clear(struct core *core)
{
	for (size_t i = 0; i < core->device_count; i++)
		device_free(core->devices[i]);
	pointer_free(&core->devices);
	core->device_count = 0;
	watch_free(&core->survey_timer);
}

/* Selectors describe a VF with the driver that it had before the daemon bound it to VFIO. */
static const struct pool *pool_by_origin(const struct core *core, const struct device *device)
{
	struct hardware hardware = *device_hardware(device);

	TEXT_COPY(hardware.driver, device->origin.driver);
	TEXT_COPY(hardware.name, device->origin.name);
	return select_pool(core->config, &hardware);
}

static const struct pool *pool_for(const struct core *core, const struct device *device)
{
	const struct hardware *hardware = device_hardware(device);
	const struct pool *pool;

	if (!device->present && !device->attachment && !device->damage)
		return NULL;
	if (!hardware->pci[0] && text_after(hardware->name, TRANSFER_STRAY_PREFIX) &&
	    strlen(hardware->name) == strlen(TRANSFER_STRAY_PREFIX) + TRANSFER_STRAY_DIGITS)
		return NULL;
	pool = device->origin.known ? pool_by_origin(core, device) : NULL;
	return pool ? pool : select_pool(core->config, hardware);
}

void inventory_assign_pools(struct core *core)
{
	size_t pooled = 0;

	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];

		if (device->share_of[0])
			continue;
		device->pool = pool_for(core, device);
		if (device->pool)
			pooled +=
				device->pool->mode == POOL_SHARED ? device->pool->rdma_hca_max : 1;
		device->past_limit = device->pool && pooled > VFPLUG_DEVICES_MAX;
	}
	shares_follow(core);
	core_poke(core);
}

/* A lent link that has come home under another name is not a device of its own. */
static void hint_lender(const struct core *core, const char *marker)
{
	for (size_t i = 0; i < core->device_count; i++) {
		struct attachment *attachment = core->devices[i]->attachment;

		if (attachment && text_equal(marker_of(attachment->lease).text, marker))
			attachment_hint(attachment);
	}
}

static void take_facts(struct core *core, struct device *device, const struct surveyed *facts)
{
	const bool new_link = facts->ifindex && facts->ifindex != device->facts.ifindex;
	const bool new_driver = !text_equal(facts->hardware.driver, device->facts.hardware.driver);
	const bool new_device = !device->present && core->surveys_done > 1;

	if ((facts->ifindex && facts->settled) || vfio_is_driver(facts->hardware.driver))
		device->settling_until_usec = 0;
	else if (new_link || new_device)
		device->settling_until_usec = clock_now_usec() + SETTLING_USEC;
	if (device->attachment && (new_link || !device->present || new_driver))
		attachment_hint(device->attachment);
	device->facts = *facts;
	device->present = true;
	if (facts->marker[0] && !device->attachment) {
		TEXT_FORMAT(
			device->facts.refusal,
			"it is lent under another name; if that lease is lost, restore the link and remove its altname %s",
			facts->marker);
		if (new_link)
			hint_lender(core, facts->marker);
	}
	/* A lease is JSON, which could not give such a name back. */
	if (!text_is_utf8(facts->hardware.name))
		TEXT_COPY(device->facts.refusal, "its name is not UTF-8");
}

static void take_absence(struct device *device)
{
	if (device->present && device->attachment)
		attachment_hint(device->attachment);
	device->present = false;
	device->guid_tried = false;
	device->facts.ifindex = 0;
}

void inventory_update(struct core *core, struct device *device, const struct surveyed *facts)
{
	core_poke(core);
	if (device->share_of[0]) {
		/* One that was past rdmaHcaMax may have made room for another. */
		if (!device->present)
			inventory_request_survey(core, false);
		return;
	}
	if (facts)
		take_facts(core, device, facts);
	else
		take_absence(device);
	/* udev looks again at a link that we have brought back, and has nothing to change. */
	device->settling_until_usec = 0;
	device->stale_through = core->surveys_started;
	device->pool = pool_for(core, device);
	inventory_request_survey(core, false);
}

static int compare_id(const void *id, const void *item)
{
	return strcmp(id, ((const struct surveyed *)item)->hardware.id);
}

static size_t count_free(const struct core *core)
{
	size_t count = 0;

	for (size_t i = 0; i < core->device_count; i++) {
		const char *reason;

		count += device_state(core, core->devices[i], &reason) == DEVICE_FREE;
	}
	return count;
}

/* A VF that is in use holds back a change of numVfs, whether a pool selects it or not. */
static bool link_matters(const struct device *device)
{
	return device->pool || device->attachment || device->facts.hardware.is_vf;
}

static struct device *find_by_link(const struct core *core, int ifindex)
{
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->facts.ifindex == ifindex && !core->devices[i]->share_of[0])
			return core->devices[i];
	return NULL;
}

bool inventory_addresses_matter(const struct core *core, int ifindex)
{
	const struct device *device = find_by_link(core, ifindex);

	return device ? link_matters(device) : ifindex != LOOPBACK_IFINDEX;
}

/* Without memory the list is short, and the survey reads more. */
static void list_known_links(const struct core *core, struct known_links *known)
{
	for (size_t i = 0; i < core->device_count; i++) {
		const struct device *device = core->devices[i];
		struct known_link *link;

		if (!device->facts.ifindex || device->share_of[0])
			continue;
		link = ARRAY_ADD(known->items, known->count);
		if (link)
			*link = (struct known_link){ device->facts.ifindex, link_matters(device) };
	}
	known_links_sort(known);
}

/* The part of a survey that depends on the pools. */
static void follow_pools(struct core *core, const struct survey_job *own)
{
	for (size_t i = 0; i < own->survey.hold_count; i++) {
		const struct link_hold *hold = &own->survey.holds[i];
		const struct device *other = hold->other ? find_by_link(core, hold->other) : NULL;
		struct device *device = other ? find_by_link(core, hold->ifindex) : NULL;

		if (device && other->pool && !device_is_hca(other) && !device->facts.refusal[0])
			TEXT_COPY(device->facts.refusal, hold->reason);
	}
	/* A new name or a reload has put it in a pool since the survey began. */
	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->pool &&
		    known_links_pass_over(&own->known, core->devices[i]->facts.ifindex))
			inventory_request_survey(core, true);
}

static int merge(struct core *core, const struct survey_job *own)
{
	const struct survey *survey = &own->survey;
	const size_t free_before = count_free(core);

	core->rdma_mode = own->rdma_mode;
	for (size_t i = 0; i < survey->count; i++)
		if (!inventory_ensure(core, survey->items[i].hardware.id))
			return -ENOMEM;
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];
		const struct surveyed *facts =
			survey->count ? bsearch(device->id, survey->items, survey->count,
						sizeof(*survey->items), compare_id)
				      : NULL;

		if (device->share_of[0] || device->stale_through >= core->surveys_done)
			continue;
		if (facts)
			take_facts(core, device, facts);
		else
			take_absence(device);
	}
	inventory_assign_pools(core);
	follow_pools(core, own);
	if (count_free(core) > free_before)
		progress_retry_failed(core, true);
	return 0;
}

static bool wants_rdma(const struct config *config)
{
	for (size_t i = 0; i < config->pool_count; i++)
		if (config->pools[i].is_rdma)
			return true;
	return false;
}

static void run_survey(struct job *job)
{
	struct survey_job *own = (struct survey_job *)job;
	const uint64_t start_usec = clock_now_usec();

	route_watch_expire();
	own->result = survey_take_again(&own->known, &own->survey, &own->error);
	if (own->result == 0 && own->with_rdma)
		own->result = rdma_mode_read(&own->rdma_mode, &own->error);
	if (own->result == 0 && own->rdma_mode != RDMA_ABSENT)
		own->result = survey_add_rdma(own->survey.items, own->survey.count, &own->error);
	own->cost_usec = clock_now_usec() - start_usec;
}

static void finish_survey(struct job *job)
{
	CLEANUP(pointer_free) struct survey_job *own = (struct survey_job *)job;
	struct core *core = own->core;

	core->surveys_done = core->surveys_started;
	core->survey_cost_usec = own->cost_usec;
	if (own->result == 0 && merge(core, own) < 0)
		own->result = error_no_memory(&own->error);
	survey_clear(&own->survey);
	free(own->known.items);
	if (own->result < 0) {
		if (log_allowed(&core->survey_error_logged_usec))
			log_warning("cannot survey the devices: %s", own->error.message);
		watch_arm_within(core->survey_timer, HINT_DELAY_MAX_USEC);
	}
	if (core->survey_wanted)
		inventory_request_survey(core, false);
	core_poke(core);
}

static void start_survey(void *userdata)
{
	struct core *core = userdata;
	struct survey_job *own;

	core->survey_wanted = core->surveys_started > core->surveys_done;
	if (core->survey_wanted)
		return;
	own = malloc(sizeof(*own));
	if (!own)
		return;
	*own = (struct survey_job){
		.job = { .run = run_survey, .done = finish_survey, .urgent = true },
		.core = core,
		.with_rdma = wants_rdma(core->config),
	};
	list_known_links(core, &own->known);
	core->surveys_started++;
	workers_submit(core->workers, &own->job);
}

void inventory_request_survey(struct core *core, bool now)
{
	/* However fast the events come, surveys then take a fifth of the time at most. */
	const uint64_t delay_usec = HINT_DELAY_USEC + 4 * core->survey_cost_usec;

	if (now)
		watch_arm_within(core->survey_timer, 0);
	else
		watch_arm_within(core->survey_timer, delay_usec < HINT_DELAY_MAX_USEC
							     ? delay_usec
							     : HINT_DELAY_MAX_USEC);
}

int inventory_start(struct core *core, struct error *error)
{
	struct survey_job own = { .with_rdma = wants_rdma(core->config) };
	int r = watch_new_timer(core->loop, start_survey, core, &core->survey_timer);

	if (r < 0)
		return error_errno(error, r, "cannot make a timer");
	run_survey(&own.job);
	core->surveys_started = core->surveys_done = 1;
	if (own.result < 0)
		r = error_set(error, own.result, "cannot survey the devices: %s",
			      own.error.message);
	else if (merge(core, &own) < 0)
		r = error_no_memory(error);
	survey_clear(&own.survey);
	return r;
}
