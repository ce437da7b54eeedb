/* SPDX-License-Identifier: Apache-2.0 */
/* The input on its way into a bug report: as a config or a status, and as a line of the log. */
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/redact.h"

#include "fuzz.h"

#define SECRET "Zq7xK"

static void redact(const struct json *value, struct buffer *output)
{
	CLEANUP(json_free) struct json *report = json_new_object();

	redact_add(report, "part", value);
	if (json_format(report, false, output) < 0)
		abort();
}

/* Whatever comes before it, a secret at the end of a line is taken out. */
static void require_secret_gone(const char *start)
{
	CLEANUP(json_free) struct json *lines = json_new_array();
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	CLEANUP(buffer_clear) struct buffer output = { 0 };

	buffer_printf(&line, "%s token=" SECRET, start);
	json_add_text(lines, NULL, buffer_text(&line));
	redact(lines, &output);
	if (strstr(buffer_text(&output), SECRET) && !strstr(start, SECRET))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) char *text = strndup((const char *)data, size);
	CLEANUP(buffer_clear) struct buffer output = { 0 };
	CLEANUP(json_free) struct json *json = NULL;

	if (json_parse((const char *)data, size, &json, NULL) == 0)
		redact(json, &output);
	else if (text)
		require_secret_gone(text);
	return 0;
}
