/* SPDX-License-Identifier: Apache-2.0 */
#include "store/mtu_change.h"

#include <limits.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "store/json_file.h"

#define MTU_CHANGE_VERSION 1
#define PATH_FORMAT "%s/pfs/%s" JSON_FILE_SUFFIX

int mtu_change_save(const char *runtime_dir, const char *address, const struct mtu_change *change,
		    struct error *error)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	char path[PATH_MAX];

	json_add_u64(json, "version", MTU_CHANGE_VERSION);
	json_add_u64(json, "original_mtu", change->original);
	json_add_u64(json, "from_mtu", change->from);
	json_add_u64(json, "to_mtu", change->to);
	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, address);
	return json_file_write(path, json, false, error);
}

struct mtu_change mtu_change_load(const char *runtime_dir, const char *address)
{
	CLEANUP(json_free) struct json *json = NULL;
	struct mtu_change change;
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, address);
	if (json_file_read(path, MTU_CHANGE_VERSION, &json, NULL) < 0 ||
	    json_get_u32(json, "original_mtu", &change.original) < 0 ||
	    json_get_u32(json, "from_mtu", &change.from) < 0 ||
	    json_get_u32(json, "to_mtu", &change.to) < 0)
		return (struct mtu_change){ 0 };
	return change;
}

int mtu_change_remove(const char *runtime_dir, const char *address)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, runtime_dir, address);
	return file_remove(path);
}
