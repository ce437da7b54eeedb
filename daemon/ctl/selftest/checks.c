/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/checks.h"

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/render.h"

void checks_begin(struct checks *checks, const char *pool, const char *title)
{
	checks->pool = pool;
	checks->title = title;
	checks->heading_due = true;
}

static void print(struct checks *checks, const struct json *row)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	const struct json *devices = json_get(row, "devices");
	const char *reason = json_get_text(row, "reason");

	if (checks->heading_due) {
		ctl_render_value(&text, json_get(row, "pool"));
		ctl_render_line(&text, checks->pool ? ": " : "", checks->title, "");
	}
	checks->heading_due = false;
	buffer_printf(&text, "  %-9s%-19s", json_get_text(row, "result") ?: "",
		      json_get_text(row, "check") ?: "");
	ctl_render_value(&text, devices);
	ctl_render_line(&text, reason && json_length(devices) ? ": " : "", reason, "");
	fputs(buffer_text(&text), stdout);
	fflush(stdout);
}

void checks_add(struct checks *checks, const char *name, const char *device, const char *other,
		const struct outcome *outcome)
{
	const int r = outcome->result;
	struct json *row, *devices;

	if (checks->only_failures && r >= 0)
		return;
	checks->passed += r == 0;
	checks->failed += r < 0;
	checks->skipped += r > 0;
	row = json_add_object(checks->rows, NULL);
	json_add_text(row, "pool", checks->pool);
	json_add_text(row, "case", checks->title);
	json_add_text(row, "check", name);
	devices = json_add_array(row, "devices");
	json_add_text(devices, NULL, device);
	json_add_text(devices, NULL, other);
	json_add_text(row, "result", r == 0 ? "pass" : r < 0 ? "fail" : "skipped");
	if (outcome->error.message[0])
		json_add_text(row, "reason", outcome->error.message);
	if (checks->live)
		print(checks, row);
}
