/* SPDX-License-Identifier: Apache-2.0 */
/* A status and two scrapes, with a NUL between each two, through to what `status` and `diagnose`
 * print. A status has texts that a workload chose, and may be another release's. */
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "ctl/command.h"
#include "ctl/diagnose/checks.h"

#include "fuzz.h"

static void add_diagnosis(const struct json *status, const char *before, struct buffer *output)
{
	struct diagnosis diagnosis = { .workload = json_get(status, "workload"), .seconds = 1 };
	CLEANUP(json_free) struct json *result = NULL;

	if (series_parse(before, &diagnosis.before) < 0 ||
	    series_parse(before + strlen(before) + 1, &diagnosis.now) < 0)
		abort();
	result = diagnose_workload(&diagnosis);
	if (!json_is_complete(result))
		abort();
	ctl_diagnose.print(&(struct ctl_arguments){ 0 }, result, output);
	series_clear(&diagnosis.before);
	series_clear(&diagnosis.now);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_clear) struct buffer input = { 0 };
	CLEANUP(buffer_clear) struct buffer output = { 0 };
	CLEANUP(json_free) struct json *status = NULL;

	buffer_add(&input, data, size);
	buffer_add(&input, "\0", 2);
	if (json_parse(input.data, strlen(input.data), &status, NULL) < 0)
		return 0;
	ctl_status.print(&(struct ctl_arguments){ 0 }, status, &output);
	add_diagnosis(status, input.data + strlen(input.data) + 1, &output);

	require_printable(&output);
	return 0;
}
