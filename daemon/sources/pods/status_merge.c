/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/pods/status_merge.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"

#define MARK "vfplug"

/* As Multus writes one of the CNI plugin's result, under the name that its readers look for. */
static bool tells_the_same(const struct json *entry, const struct json *own)
{
	const struct json *ips = json_get(entry, "ips"), *own_ips = json_get(own, "ips");

	return !json_get(entry, MARK) && json_get_text(entry, "mac") &&
	       json_equal(json_get(entry, "mac"), json_get(own, "mac")) &&
	       json_equal(json_get(entry, "interface"), json_get(own, "interface")) &&
	       (json_length(ips) + json_length(own_ips) == 0 || json_equal(ips, own_ips));
}

static bool is_told(const struct json *old, const struct json *own)
{
	for (size_t i = 0; i < json_length(old); i++)
		if (tells_the_same(json_at(old, i), own))
			return true;
	return false;
}

static bool is_foreign(const struct json *entry, const struct json *own)
{
	const char *interface = json_get_text(entry, "interface");

	for (size_t i = 0; interface && i < json_length(own); i++)
		if (text_equal(json_get_text(json_at(own, i), "interface") ?: "", interface))
			return tells_the_same(entry, json_at(own, i));
	return !json_is_true(json_get(entry, MARK));
}

static void add_own(struct json *merged, const struct json *entry, bool has_default)
{
	struct json *copy = json_add_object(merged, NULL);

	for (struct json_member member = { 0 }; json_next(entry, &member);)
		/* Only one entry may be the default, and readers take it for the cluster's own. */
		if (has_default && text_equal(member.key, "default"))
			json_add_bool(copy, member.key, false);
		else
			json_add_shared(copy, member.key, member.value);
	json_add_bool(copy, MARK, true);
}

int status_merge(const char *annotation, const struct json *own, struct buffer *ret)
{
	CLEANUP(json_free) struct json *old = NULL;
	CLEANUP(json_free) struct json *merged = NULL;
	bool has_default = false;

	if (json_length(own) == 0 && (!annotation || !strstr(annotation, MARK)))
		return 0;
	/* One that is no list has no entries. */
	if (annotation && json_parse(annotation, strlen(annotation), &old, NULL) == -ENOMEM)
		return -ENOMEM;
	merged = json_new_array();
	for (size_t i = 0; i < json_length(old); i++) {
		const struct json *entry = json_at(old, i);

		if (!is_foreign(entry, own))
			continue;
		has_default |= json_is_true(json_get(entry, "default"));
		json_add_shared(merged, NULL, entry);
	}
	for (size_t i = 0; i < json_length(own); i++)
		if (!is_told(old, json_at(own, i)))
			add_own(merged, json_at(own, i), has_default);
	if (!json_is_complete(merged))
		return -ENOMEM;
	if (json_length(own) == 0 ? json_length(merged) == json_length(old)
				  : json_equal(merged, old))
		return 0;
	return json_length(merged) > 0 && json_format(merged, false, ret) < 0 ? -ENOMEM : 1;
}
