/* SPDX-License-Identifier: Apache-2.0 */
#include "store/node_file.h"

#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "store/json_file.h"

#define NODE_VERSION 1
#define PATH_FORMAT "%s/node" JSON_FILE_SUFFIX

int node_file_save(const char *state_dir, const char *node, const struct labels *labels,
		   struct error *error)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	char path[PATH_MAX];
	int r = 0, removed;

	TEXT_FORMAT(path, PATH_FORMAT, state_dir);
	if (labels) {
		json_add_u64(json, "version", NODE_VERSION);
		json_add_text(json, "name", node);
		json_add_labels(json, "labels", labels);
		r = json_file_write(path, json, true, error);
		if (r == 0)
			return 0;
	}
	/* On a full disk too, the old ones must not pass for the last. */
	removed = file_remove(path);
	return r == 0 && removed < 0 ? error_errno(error, removed, "cannot remove %s", path) : r;
}

int node_file_load(const char *state_dir, const char *node, struct labels *labels,
		   struct error *error)
{
	CLEANUP(json_free) struct json *json = NULL;
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, PATH_FORMAT, state_dir);
	r = json_file_read(path, NODE_VERSION, &json, error);
	if (r < 0)
		return r;
	if (!json_is_object(json_get(json, "labels")) ||
	    json_to_labels(json_get(json, "labels"), labels) < 0)
		return error_set(error, -EBADMSG, "%s is damaged", path);
	if (node && !text_equal(json_get_text(json, "name") ?: "", node))
		return error_set(error, -ENOENT, "%s is of another node", path);
	return 0;
}
