/* SPDX-License-Identifier: Apache-2.0 */
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "counters/hw_totals.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever loads must never fall with a reading, and must load again once it is stored. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(json_free) struct json *json = NULL, *stored = NULL;
	CLEANUP(ledger_clear) struct ledger ledger = { 0 }, again = { 0 };
	CLEANUP(counts_clear) struct counts counts = { 0 };
	struct tally *tally = &ledger.parts[LEDGER_RDMA_EVENTS];
	struct error error;
	uint64_t before;

	if (json_parse((const char *)data, size, &json, &error) < 0 ||
	    ledger_from_json(json, &ledger) < 0 || !tally->count)
		return 0;
	before = tally->items[0].total;
	counts_add(&counts, tally->items[0].name, size);
	tally_take(tally, 7, &counts);
	stored = ledger_to_json(&ledger);
	if (ledger_from_json(stored, &again) < 0 ||
	    again.parts[LEDGER_RDMA_EVENTS].items[0].total < before)
		abort();
	return 0;
}
