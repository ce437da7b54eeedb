/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/hw_totals.h"

#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "counters/table.h"
#include "store/json_file.h"

#define DIRECTORY "readings"

static const char *const part_keys[HW_TOTALS_PART_COUNT] = {
	[HW_TOTALS_VF] = "vf",
	[HW_TOTALS_RDMA_TRAFFIC] = "rdma_traffic",
	[HW_TOTALS_RDMA_EVENTS] = "rdma_events",
};

struct path {
	char text[PATH_MAX];
};

static struct path path_of(const char *runtime_dir, const char *token)
{
	struct path path;

	TEXT_FORMAT(path.text, "%s/" DIRECTORY "/%s" JSON_FILE_SUFFIX, runtime_dir, token);
	return path;
}

struct json *hw_totals_to_json(const struct hw_totals *totals)
{
	struct json *json = json_new_object();

	json_add_u64(json, "version", HW_TOTALS_VERSION);
	for (enum hw_totals_part part = 0; part < HW_TOTALS_PART_COUNT; part++)
		counts_to_json(&totals->parts[part], json_add_object(json, part_keys[part]));
	return json;
}

int hw_totals_from_json(const struct json *json, struct hw_totals *totals)
{
	int r = 0;

	for (enum hw_totals_part part = 0; r == 0 && part < HW_TOTALS_PART_COUNT; part++)
		r = counts_from_json(json_get(json, part_keys[part]), &totals->parts[part]);
	if (r < 0)
		hw_totals_clear(totals);
	return r;
}

int hw_totals_load(const char *runtime_dir, const char *token, struct hw_totals *totals,
		   struct error *error)
{
	const struct path path = path_of(runtime_dir, token);
	CLEANUP(json_free) struct json *json = NULL;
	int r = json_file_read(path.text, HW_TOTALS_VERSION, &json, error);

	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return error_prefix(error, r, "%s", path.text);
	r = hw_totals_from_json(json, totals);
	return r < 0 ? error_errno(error, r, "cannot use %s", path.text) : 0;
}

int hw_totals_save(const char *runtime_dir, const char *token, const struct hw_totals *totals,
		   struct error *error)
{
	CLEANUP(json_free) struct json *json = hw_totals_to_json(totals);

	return json_file_write(path_of(runtime_dir, token).text, json, false, error);
}

void hw_totals_remove(const char *runtime_dir, const char *token)
{
	file_remove(path_of(runtime_dir, token).text);
}

void hw_totals_retain(const char *runtime_dir, struct table *tokens)
{
	CLEANUP(strv_clear) struct strv names = { 0 };

	json_file_list(runtime_dir, DIRECTORY, true, &names);
	for (size_t i = 0; i < names.count; i++)
		if (!table_find(tokens, names.items[i]))
			file_remove(path_of(runtime_dir, names.items[i]).text);
}

void hw_totals_clear(struct hw_totals *totals)
{
	for (enum hw_totals_part part = 0; part < HW_TOTALS_PART_COUNT; part++)
		counts_clear(&totals->parts[part]);
}
