/* SPDX-License-Identifier: Apache-2.0 */
#include "container_info.h"

#include <errno.h>

#include "base/error.h"

static bool is_object_of_strings(struct json_span object)
{
	struct json_span key, value = { 0 };

	while (json_span_next(object, &key, &value))
		if (!json_span_is_string(value))
			return false;
	return json_span_is_object(object);
}

int container_info_set(struct container_info *info, struct json_span labels, struct json_span name,
		       struct error *error)
{
	container_info_clear(info);
	if (!labels.start || json_span_is(labels, "null"))
		buffer_add_text(&info->labels, "{}");
	else if (is_object_of_strings(labels))
		json_span_append(labels, &info->labels);
	else
		return error_set(error, -EBADMSG, "its labels are not an object of strings");
	if (info->labels.failed)
		return error_no_memory(error);
	if (!json_span_copy(name, info->name, sizeof(info->name)))
		info->name[0] = '\0';
	return 0;
}

struct json_span container_info_labels(const struct container_info *info)
{
	return (struct json_span){ info->labels.data, info->labels.length };
}

void container_info_clear(struct container_info *info)
{
	buffer_clear(&info->labels);
	info->name[0] = '\0';
}
