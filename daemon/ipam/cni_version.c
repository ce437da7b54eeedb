/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/cni_version.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#define DIRECTORY_FORMAT "%s/cni-versions"

/* Newest first. Results before 0.3.0 have another shape. */
static const char *const versions[] = { "1.1.0", "1.0.0", "0.4.0", "0.3.1", "0.3.0" };

struct note {
	char text[128];
};

const char *cni_version_choose(const char *text, size_t length)
{
	CLEANUP(json_free) struct json *result = NULL;
	const struct json *supported;

	json_parse(text, length, &result, NULL);
	supported = json_get(result, "supportedVersions");
	if (json_length(supported) == 0)
		return CNI_VERSION_ASSUMED;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		for (size_t k = 0; k < json_length(supported); k++) {
			const char *version = json_text(json_at(supported, k));

			if (version && text_equal(version, versions[i]))
				return versions[i];
		}
	return NULL;
}

static struct note note_of(const struct stat *file, const char *version)
{
	struct note note;

	TEXT_FORMAT(note.text, "%s %ju %ju %jd.%09ld\n", version, (uintmax_t)file->st_dev,
		    (uintmax_t)file->st_ino, (intmax_t)file->st_ctim.tv_sec, file->st_ctim.tv_nsec);
	return note;
}

const char *cni_version_recall(const char *runtime_dir, const char *type, const struct stat *file)
{
	CLEANUP(buffer_clear) struct buffer kept = { 0 };
	char path[PATH_MAX];

	TEXT_FORMAT(path, DIRECTORY_FORMAT "/%s", runtime_dir, type);
	if (file_read(path, sizeof(struct note), &kept) < 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (text_equal(buffer_text(&kept), note_of(file, versions[i]).text))
			return versions[i];
	return NULL;
}

/* A note that is lost or damaged costs no more than asking again. */
void cni_version_keep(const char *runtime_dir, const char *type, const struct stat *file,
		      const char *version)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, DIRECTORY_FORMAT, runtime_dir);
	directory_make(path, 0700);
	TEXT_FORMAT(path, DIRECTORY_FORMAT "/%s", runtime_dir, type);
	file_replace(path, note_of(file, version).text, 0600, false);
}
