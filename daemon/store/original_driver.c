/* SPDX-License-Identifier: Apache-2.0 */
#include "store/original_driver.h"

#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "store/json_file.h"

#define ORIGINAL_DRIVER_VERSION 1
#define PATH_FORMAT "%s/vfio/%s" JSON_FILE_SUFFIX

int original_driver_save(const char *runtime_dir, const char *address,
			 const struct original_driver *original_driver, struct error *error)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	char path[PATH_MAX];

	json_add_u64(json, "version", ORIGINAL_DRIVER_VERSION);
	json_add_text(json, "driver", original_driver->driver);
	json_add_text(json, "name", original_driver->name);
	json_add_text(json, "mac", hwaddr_text(&original_driver->mac).text);
	json_add_u64(json, "link_type", original_driver->link_type);
	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, address);
	return json_file_write(path, json, false, error);
}

struct original_driver original_driver_load(const char *runtime_dir, const char *address)
{
	CLEANUP(json_free) struct json *json = NULL;
	struct original_driver original_driver = { .known = file_exists(PATH_FORMAT, runtime_dir,
									address) };
	struct error error;
	uint64_t link_type;
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, address);
	if (original_driver.known &&
	    json_file_read(path, ORIGINAL_DRIVER_VERSION, &json, &error) >= 0) {
		JSON_GET_CHARS(json, "driver", original_driver.driver);
		JSON_GET_CHARS(json, "name", original_driver.name);
		hwaddr_parse(json_get_text(json, "mac") ?: "", &original_driver.mac);
		if (json_to_u64(json_get(json, "link_type"), UINT16_MAX, &link_type) == 0)
			original_driver.link_type = (uint16_t)link_type;
	}
	return original_driver;
}

int original_driver_remove(const char *runtime_dir, const char *address)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, address);
	return file_remove(path);
}
