/* SPDX-License-Identifier: Apache-2.0 */
/* Two answers of metrics.sock, with a NUL between them, through to what `top` and `status` print.
 */
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "ctl/diagnose/series.h"
#include "ctl/diagnose/shortage.h"
#include "ctl/render.h"
#include "ctl/top/report.h"
#include "ctl/top/scrape.h"

#include "fuzz.h"

static void read_answer(const char *answer, uint64_t now_usec, struct reading *reading)
{
	const char *body = answer;

	scrape_find_body(answer, strlen(answer), &body, NULL);
	if (reading_parse(body, now_usec, reading) < 0)
		abort();
}

static void add_shortages(const char *text, struct buffer *output)
{
	CLEANUP(series_clear) struct series series = { 0 };
	CLEANUP(json_free) struct json *shortages = json_new_array();

	if (series_parse(text, &series) < 0)
		abort();
	shortages_find(&series, shortages);
	for (size_t i = 0; i < json_length(shortages); i++) {
		CLEANUP(buffer_clear) struct buffer line = { 0 };

		shortage_describe(json_at(shortages, i), &line);
		ctl_render_line(output, "", buffer_text(&line), "");
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_clear) struct buffer input = { 0 };
	CLEANUP(buffer_clear) struct buffer output = { 0 };
	CLEANUP(reading_clear) struct reading before = { 0 };
	CLEANUP(reading_clear) struct reading after = { 0 };
	struct report report = { .rows.per_interface = size % 2 };

	buffer_add(&input, data, size);
	buffer_add(&input, "", 1);
	read_answer(input.data, 0, &before);
	read_answer(input.data + strlen(input.data) + 1, 1 + size * 1000, &after);
	reading_compare(&after, &before);
	if (rows_of_reading(&after, &report.rows) < 0)
		abort();
	report_add_json(&output, &report);
	report_add_lines(&output, &report);
	report_add_screen(&output, &report, 80);
	rows_clear(&report.rows);
	add_shortages(input.data, &output);

	require_printable(&output);
	return 0;
}
