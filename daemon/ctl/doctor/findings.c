/* SPDX-License-Identifier: Apache-2.0 */
#include <limits.h>

#include "base/json.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"

#define FINDING_MAX (PATH_MAX + ERROR_MAX)

void device_list_add(struct device_list *list, const char *id)
{
	if (list->count++ == 0) {
		TEXT_COPY(list->first, id);
		TEXT_COPY(list->text, id);
	} else {
		TEXT_FORMAT(list->text, "%s and %zu more", list->first, list->count - 1);
	}
}

void doctor_find(struct doctor *doctor, enum severity severity, const char *format, ...)
{
	static const char *const names[] = { "ok", "warning", "error" };
	char text[FINDING_MAX];

	doctor->error_count += severity == SEVERITY_ERROR;
	doctor->warning_count += severity == SEVERITY_WARNING;
	doctor->last_finding = json_add_object(doctor->findings, NULL);
	json_add_text(doctor->last_finding, "check", doctor->check);
	json_add_text(doctor->last_finding, "severity", names[severity]);
	TEXT_FORMAT_ARGUMENTS(text, format);
	json_add_text(doctor->last_finding, "message", text);
}

void doctor_advise(struct doctor *doctor, const char *format, ...)
{
	char text[FINDING_MAX];

	TEXT_FORMAT_ARGUMENTS(text, format);
	json_add_text(doctor->last_finding, "fix", text);
}

void doctor_no_memory(struct doctor *doctor)
{
	json_add(doctor->findings, NULL, NULL);
}
