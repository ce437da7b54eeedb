/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/diagnose/shortage.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/diagnose/series.h"
#include "model/hardware.h"

#define SHORT_SHARE 0.8
#define HOLDERS_MAX 3
/* After a quiet time, a scrape only makes the daemon read the hardware for the next one. */
#define READING_USEC (USEC_PER_SEC / 2)

static const struct resource {
	const char *key;
	const char *held;
	const char *used;
	const char *limit;
} resources[] = {
	{ "queue_pairs", "rdma_queue_pairs", "rdma_hca_queue_pairs", "rdma_hca_max_queue_pairs" },
	{ "memory_regions", "rdma_memory_regions", "rdma_hca_memory_regions",
	  "rdma_hca_max_memory_regions" },
};

static bool is_among(const struct point *const *holders, size_t count, const struct point *point)
{
	for (size_t i = 0; i < count; i++)
		if (point_same_pod(holders[i], point))
			return true;
	return false;
}

static void add_holders(const struct series *series, const char *name, const char *hca,
			struct json *array)
{
	const struct point *holders[HOLDERS_MAX];

	for (size_t count = 0; count < HOLDERS_MAX; count++) {
		CLEANUP(buffer_clear) struct buffer title = { 0 };
		const struct point *most = NULL;
		struct json *holder;

		SERIES_EACH(point, series, name, NULL) {
			if (point->value > (most ? most->value : 0) &&
			    text_equal(hardware_hca_of(point->device).text, hca) &&
			    !is_among(holders, count, point))
				most = point;
		}
		if (!most)
			return;
		holders[count] = most;
		buffer_printf(&title, "%s/%s", most->namespace, most->pod);
		holder = json_add_object(array, NULL);
		json_add_text(holder, "workload", buffer_text(&title));
		json_add_u64(holder, "count", most->value);
	}
}

void shortages_find(const struct series *series, struct json *shortages)
{
	for (const struct resource *kind = resources; kind < resources + ARRAY_SIZE(resources);
	     kind++) {
		SERIES_EACH(limit, series, kind->limit, NULL) {
			const struct point *used =
				series_next(series, NULL, kind->used, limit->device);
			struct json *entry;

			if (!used || !limit->value ||
			    (double)used->value / (double)limit->value < SHORT_SHARE)
				continue;
			entry = json_add_object(shortages, NULL);
			json_add_text(entry, "device", limit->device);
			json_add_text(entry, "rdma_device", limit->rdma_device);
			json_add_text(entry, "resource", kind->key);
			json_add_u64(entry, "used", used->value);
			json_add_u64(entry, "limit", limit->value);
			add_holders(series, kind->held, limit->device,
				    json_add_array(entry, "holders"));
		}
	}
}

/* The HCA of the next share that is attached, from `*index` on, or NULL. */
static const char *next_hca_in_use(const struct json *status, size_t *index)
{
	const struct json *devices = json_get(status, "devices");

	while (*index < json_length(devices)) {
		const struct json *device = json_at(devices, (*index)++);

		if (json_get_text(device, "share_of") &&
		    text_equal(json_get_text(device, "state") ?: "", "attached"))
			return json_get_text(device, "share_of");
	}
	return NULL;
}

static bool lacks_a_reading(const struct json *status, const struct series *series)
{
	const char *hca;

	for (size_t i = 0; (hca = next_hca_in_use(status, &i));)
		if (!series_next(series, NULL, resources[0].used, hca))
			return true;
	return false;
}

int shortages_add_to_status(const char *runtime_dir, struct json *status, struct error *error)
{
	CLEANUP(series_clear) struct series series = { 0 };
	CLEANUP(json_free) struct json *shortages = json_new_array();
	const uint64_t deadline_usec = clock_now_usec() + READING_USEC;

	for (bool first = true; lacks_a_reading(status, &series); first = false) {
		int r;

		if (!first && !clock_pause_before(deadline_usec))
			break;
		r = series_fetch(runtime_dir, &series, error);
		if (r < 0)
			return error_prefix(error, r, "cannot tell how full the shared HCAs are");
	}
	shortages_find(&series, shortages);
	if (json_length(shortages) > 0)
		json_add(status, "short_hcas", TAKE_PTR(shortages));
	return 0;
}

void shortage_describe(const struct json *shortage, struct buffer *text)
{
	const struct json *holders = json_get(shortage, "holders");
	const char *resource = json_get_text(shortage, "resource") ?: "";
	uint64_t used = 0, limit = 0, count = 0;

	json_get_u64(shortage, "used", &used);
	json_get_u64(shortage, "limit", &limit);
	buffer_printf(text, "%s has %" PRIu64 " of its %" PRIu64 " %s in use",
		      json_get_text(shortage, "rdma_device") ?: "", used, limit,
		      text_equal(resource, resources[0].key) ? "queue pairs" : "memory regions");
	for (size_t i = 0; i < json_length(holders); i++) {
		json_get_u64(json_at(holders, i), "count", &count);
		buffer_printf(text, "%s %s (%" PRIu64 ")", i ? "," : ", most by",
			      json_get_text(json_at(holders, i), "workload") ?: "", count);
	}
	if (json_length(holders) == 0)
		buffer_add_text(text, ", none by a workload");
}
