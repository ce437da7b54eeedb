/* SPDX-License-Identifier: Apache-2.0 */
#include "core/inventory.h"

#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/progress.h"
#include "core/transfer/locate.h"
#include "core/workers.h"
#include "plan/select.h"

#include "vfplug.h"

#define SETTLING_USEC (30 * USEC_PER_SEC)
#define HINT_DELAY_USEC (20 * USEC_PER_MSEC)
#define HINT_DELAY_MAX_USEC USEC_PER_SEC

struct survey_job {
	struct job job;
	struct core *core;
	struct survey survey;
	uint64_t cost_usec;
	int result;
	struct error error;
};

static size_t position_of(const struct core *core, const char *id)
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
	const size_t i = position_of(core, id);

	return i < core->device_count && text_equal(core->devices[i]->id, id) ? core->devices[i]
									      : NULL;
}

struct device *inventory_ensure(struct core *core, const char *id)
{
	struct device *device = inventory_find(core, id);
	const size_t i = position_of(core, id);

	if (device)
		return device;
	device = calloc(1, sizeof(*device));
	if (!device || !ARRAY_ADD(core->devices, core->device_count)) {
		free(device);
		return NULL;
	}
	TEXT_COPY(device->id, id);
	TEXT_COPY(device->facts.hardware.id, id);
	device->facts.hardware.numa_node = -1;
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
	free(device);
}

void inventory_prune(struct core *core)
{
	for (size_t i = core->device_count; i-- > 0;) {
		struct device *device = core->devices[i];

		if (device->present || device->attachment || device->damage || device->busy ||
		    device->pinned)
			continue;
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

static const struct pool *pool_for(const struct core *core, const struct device *device)
{
	const struct hardware *hardware = device_hardware(device);

	if (!device->present && !device->attachment && !device->damage)
		return NULL;
	if (!hardware->pci[0] && text_after(hardware->name, TRANSFER_STRAY_PREFIX) &&
	    strlen(hardware->name) == strlen(TRANSFER_STRAY_PREFIX) + TRANSFER_STRAY_DIGITS)
		return NULL;
	return select_pool(core->config, hardware);
}

void inventory_assign_pools(struct core *core)
{
	size_t pooled = 0;

	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];

		device->pool = pool_for(core, device);
		if (device->pool && ++pooled > VFPLUG_DEVICES_MAX)
			TEXT_FORMAT(device->facts.refusal, "it is past the limit of %u devices",
				    VFPLUG_DEVICES_MAX);
	}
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
	const bool new_device = !device->present && core->surveys_done > 1;

	if (facts->ifindex && facts->settled)
		device->settling_until_usec = 0;
	else if (new_link || new_device)
		device->settling_until_usec = clock_now_usec() + SETTLING_USEC;
	if (device->attachment && (new_link || !device->present))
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
	device->facts.ifindex = 0;
}

void inventory_update(struct core *core, struct device *device, const struct surveyed *facts)
{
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

static int merge(struct core *core, const struct survey *survey)
{
	const size_t free_before = count_free(core);

	for (size_t i = 0; i < survey->count; i++)
		if (!inventory_ensure(core, survey->items[i].hardware.id))
			return -ENOMEM;
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];
		const struct surveyed *facts =
			survey->count ? bsearch(device->id, survey->items, survey->count,
						sizeof(*survey->items), compare_id)
				      : NULL;

		if (device->stale_through >= core->surveys_done)
			continue;
		if (facts)
			take_facts(core, device, facts);
		else
			take_absence(device);
	}
	inventory_assign_pools(core);
	if (count_free(core) > free_before)
		progress_retry_failed(core, true);
	return 0;
}

static void run_survey(struct job *job)
{
	struct survey_job *own = (struct survey_job *)job;
	const uint64_t start_usec = clock_now_usec();

	own->result = survey_take(&own->survey, &own->error);
	own->cost_usec = clock_now_usec() - start_usec;
}

static void finish_survey(struct job *job)
{
	CLEANUP(pointer_free) struct survey_job *own = (struct survey_job *)job;
	struct core *core = own->core;

	core->surveys_done = core->surveys_started;
	core->survey_cost_usec = own->cost_usec;
	if (own->result == 0 && merge(core, &own->survey) < 0)
		own->result = error_no_memory(&own->error);
	survey_clear(&own->survey);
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
	};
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
	CLEANUP(survey_clear) struct survey survey = { 0 };
	int r = watch_new_timer(core->loop, start_survey, core, &core->survey_timer);

	if (r < 0)
		return error_errno(error, r, "cannot make a timer");
	r = survey_take(&survey, error);
	if (r < 0)
		return error_prefix(error, r, "cannot survey the devices");
	core->surveys_started = core->surveys_done = 1;
	return merge(core, &survey) < 0 ? error_no_memory(error) : 0;
}
