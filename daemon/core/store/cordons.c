/* SPDX-License-Identifier: Apache-2.0 */
#include "core/store/cordons.h"

#include <limits.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "core/store/record.h"

#define PATH_FORMAT "%s/cordons" RECORD_SUFFIX

int cordons_load(const char *state_dir, struct cordons *ret, struct error *error)
{
	CLEANUP(json_free) struct json *json = NULL;
	struct cordons cordons = { 0 };
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, PATH_FORMAT, state_dir);
	r = record_read(path, CORDONS_VERSION, &json, error);
	if (r == 0) {
		r = json_to_strv(json_get(json, "pools"), &cordons.pools);
		if (r == 0)
			r = json_to_strv(json_get(json, "devices"), &cordons.devices);
		if (r < 0)
			error_errno(error, r, "a list cannot be read");
	}
	if (r == 0 || r == -ENOENT) {
		*ret = cordons;
		return 0;
	}
	cordons_clear(&cordons);
	if (r != -EBADMSG && r != -EINVAL)
		return error_prefix(error, r, "cannot load %s", path);
	record_set_aside(path);
	return error_prefix(error, -EBADMSG,
			    "%s is damaged and has been set aside, so nothing is cordoned", path);
}

int cordons_save(const char *state_dir, const struct cordons *cordons, struct error *error)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, state_dir);
	json_add_u64(json, "version", CORDONS_VERSION);
	json_add_strv(json, "pools", &cordons->pools);
	json_add_strv(json, "devices", &cordons->devices);
	return record_write(path, json, true, error);
}

void cordons_clear(struct cordons *cordons)
{
	strv_clear(&cordons->pools);
	strv_clear(&cordons->devices);
}
