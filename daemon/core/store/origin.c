/* SPDX-License-Identifier: Apache-2.0 */
#include "core/store/origin.h"

#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "core/store/record.h"

#define ORIGIN_VERSION 1
#define PATH_FORMAT "%s/vfio/%s" RECORD_SUFFIX

int origin_save(const char *runtime_dir, const char *address, const struct origin *origin,
		struct error *error)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	char path[PATH_MAX];

	json_add_u64(json, "version", ORIGIN_VERSION);
	json_add_text(json, "driver", origin->driver);
	json_add_text(json, "name", origin->name);
	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, address);
	return record_write(path, json, false, error);
}

struct origin origin_load(const char *runtime_dir, const char *address)
{
	CLEANUP(json_free) struct json *json = NULL;
	struct origin origin = { .known = file_exists(PATH_FORMAT, runtime_dir, address) };
	struct error error;
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, address);
	if (origin.known && record_read(path, ORIGIN_VERSION, &json, &error) >= 0) {
		JSON_GET_CHARS(json, "driver", origin.driver);
		JSON_GET_CHARS(json, "name", origin.name);
	}
	return origin;
}

int origin_remove(const char *runtime_dir, const char *address)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, address);
	return file_remove(path);
}
