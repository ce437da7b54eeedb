/* SPDX-License-Identifier: Apache-2.0 */
#include <stdarg.h>
#include <stdio.h>

#include "base/json.h"
#include "ctl/doctor/doctor.h"

PRINTF(3, 0)
static void add_formatted(struct json *finding, const char *key, const char *format,
			  va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0) {
		json_add(finding, key, NULL);
		return;
	}
	json_add_text(finding, key, text);
	free(text);
}

void doctor_find(struct doctor *doctor, enum severity severity, const char *format, ...)
{
	static const char *const names[] = { "ok", "warning", "error" };
	va_list arguments;

	doctor->error_count += severity == SEVERITY_ERROR;
	doctor->warning_count += severity == SEVERITY_WARNING;
	doctor->last_finding = json_add_object(doctor->findings, NULL);
	json_add_text(doctor->last_finding, "check", doctor->check);
	json_add_text(doctor->last_finding, "severity", names[severity]);
	va_start(arguments, format);
	add_formatted(doctor->last_finding, "message", format, arguments);
	va_end(arguments);
}

void doctor_advise(struct doctor *doctor, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_formatted(doctor->last_finding, "fix", format, arguments);
	va_end(arguments);
}

void doctor_no_memory(struct doctor *doctor)
{
	json_add(doctor->findings, NULL, NULL);
}
