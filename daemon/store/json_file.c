/* SPDX-License-Identifier: Apache-2.0 */
#include "store/json_file.h"

#include <libgen.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"

#define JSON_FILE_MAX (64U * 1024 * 1024)

int json_file_write(const char *path, const struct json *json, bool durable, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	char directory[PATH_MAX];
	int r = json_format(json, false, &text);

	buffer_add_text(&text, "\n");
	if (r < 0 || text.failed)
		return error_no_memory(error);
	if (text.length > JSON_FILE_MAX)
		return error_errno(error, -EFBIG, "cannot write %s", path);
	r = file_replace(path, text.data, 0600, durable);
	if (r == -ENOENT) {
		TEXT_COPY(directory, path);
		r = directory_make(dirname(directory), 0700);
		if (r == 0)
			r = file_replace(path, text.data, 0600, durable);
	}
	return r < 0 ? error_errno(error, r, "cannot write %s", path) : 0;
}

int json_file_read(const char *path, uint32_t newest_version, struct json **ret,
		   struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(json_free) struct json *json = NULL;
	uint32_t version;
	int r = file_read(path, JSON_FILE_MAX, &text);

	if (r == -EFBIG || r == -EISDIR || r == -EIO) {
		error_errno(error, r, "it cannot be read");
		return -EBADMSG;
	}
	if (r < 0)
		return error_errno(error, r, "cannot read %s", path);
	r = json_parse(buffer_text(&text), text.length, &json, error);
	if (r < 0)
		return r;
	if (json_get_u32(json, "version", &version) < 0 || version == 0)
		return error_set(error, -EBADMSG, "it has no version");
	if (version > newest_version)
		return error_set(error, -EPROTONOSUPPORT,
				 "it has format version %u, and this release reads up to %u",
				 version, newest_version);
	*ret = TAKE_PTR(json);
	return 0;
}

int json_file_list(const char *directory, const char *folder, bool sweep, struct strv *names)
{
	CLEANUP(strv_clear) struct strv files = { 0 };
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, "%s/%s", directory, folder);
	r = directory_list(path, &files);
	for (size_t i = 0; r == 0 && i < files.count; i++) {
		char *file = files.items[i];

		if (text_ends_with(file, JSON_FILE_SUFFIX)) {
			*strrchr(file, '.') = '\0';
			r = strv_add(names, file);
		} else if (sweep && text_ends_with(file, JSON_FILE_SUFFIX ".tmp") &&
			   TEXT_FORMAT(path, "%s/%s/%s", directory, folder, file)) {
			file_remove(path);
		}
	}
	return r == -ENOENT ? 0 : r;
}

int json_file_set_aside(const char *path)
{
	char aside[PATH_MAX];

	TEXT_FORMAT(aside, "%s" JSON_FILE_DAMAGED_SUFFIX, path);
	return rename(path, aside) < 0 ? -errno : 0;
}
