/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/diagnose/diagnosis.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

#define FINDING_MAX (2 * ERROR_MAX)

void diagnosis_find(struct diagnosis *diagnosis, enum gravity gravity, const char *check,
		    const char *format, ...)
{
	static const char *const names[GRAVITY_COUNT] = { "error", "warning", "note" };
	char text[FINDING_MAX];

	TEXT_FORMAT_ARGUMENTS(text, format);
	diagnosis->last = json_add_object(diagnosis->findings[gravity], NULL);
	json_add_text(diagnosis->last, "severity", names[gravity]);
	json_add_text(diagnosis->last, "check", check);
	json_add_text(diagnosis->last, "interface", json_get_text(diagnosis->interface, "name"));
	json_add_text(diagnosis->last, "message", text);
}

void diagnosis_advise(struct diagnosis *diagnosis, const char *format, ...)
{
	char text[FINDING_MAX];

	TEXT_FORMAT_ARGUMENTS(text, format);
	json_add_text(diagnosis->last, "fix", text);
}

void diagnosis_skip(struct diagnosis *diagnosis, const char *what, const char *why)
{
	struct json *entry = json_add_object(diagnosis->unchecked, NULL);

	json_add_text(entry, "interface", json_get_text(diagnosis->interface, "name"));
	json_add_text(entry, "what", what);
	json_add_text(entry, "why", why);
}

uint64_t diagnosis_rise(const struct diagnosis *diagnosis, const struct point *point)
{
	const struct point *old = series_match(&diagnosis->before, point);

	if (old)
		return point->value > old->value ? point->value - old->value : 0;
	/* A reason has no series before its first drop. */
	if (text_equal(point->name, "drops_total") &&
	    series_next(&diagnosis->before, NULL, "receive_packets_total", point->device))
		return point->value;
	return 0;
}

struct tally_text diagnosis_tally(const struct diagnosis *diagnosis, const struct point *point)
{
	const uint64_t rise = diagnosis_rise(diagnosis, point);
	struct tally_text tally;
	char total[32] = "once", recent[48] = "";

	if (point->value != 1)
		TEXT_FORMAT(total, "%" PRIu64 " times", point->value);
	if (rise > 0)
		TEXT_FORMAT(recent, ", %" PRIu64 " just now", rise);
	/* An HCA's counters are older than any one workload. */
	TEXT_FORMAT(tally.text, "%s %s%s", total, point->pod[0] ? "since the attach" : "in all",
		    recent);
	return tally;
}

const char *diagnosis_text(const struct json *object, const char *key)
{
	return json_get_text(object, key) ?: "";
}

uint64_t diagnosis_number(const struct json *object, const char *key)
{
	uint64_t number = 0;

	json_get_u64(object, key, &number);
	return number;
}
