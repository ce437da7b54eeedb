/* SPDX-License-Identifier: Apache-2.0 */
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "counters/hw_totals.h"

#include "fuzz.h"

/* Whatever loads must never fall with a reading, and must load again once it is stored. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(json_free) struct json *json = NULL, *stored = NULL;
	CLEANUP(hw_totals_clear) struct hw_totals totals = { 0 }, again = { 0 };
	CLEANUP(counts_clear) struct counts counts = { .epoch = 7 };
	struct counts *events = &totals.parts[HW_TOTALS_RDMA_EVENTS];
	struct error error;
	uint64_t before;

	if (json_parse((const char *)data, size, &json, &error) < 0 ||
	    hw_totals_from_json(json, &totals) < 0 || !events->count)
		return 0;
	before = events->items[0].total;
	counts_add(&counts, events->items[0].name, size);
	counts_accumulate(events, &counts);
	stored = hw_totals_to_json(&totals);
	if (hw_totals_from_json(stored, &again) < 0 ||
	    again.parts[HW_TOTALS_RDMA_EVENTS].items[0].total < before)
		abort();
	return 0;
}
