/* SPDX-License-Identifier: Apache-2.0 */
#include "label_cache.h"

#include <sys/stat.h>

#include "base/error.h"
#include "stream.h"
#include "container_info.h"
#include "vfplug.h"

#define FILE_NAME "vfplug-labels.json"
#define READ_TIMEOUT_MSEC 1000

void label_cache_save(const char *bundle, const struct container_info *info)
{
	CLEANUP(fd_close) int directory = open(bundle, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(fd_close) int fd = -1;

	if (directory < 0)
		return;
	unlinkat(directory, FILE_NAME, 0);
	if (!container_info_labels(info).start)
		return;
	buffer_add_text(&text, "{\"name\":");
	json_span_quote(&text, info->name);
	buffer_add_text(&text, ",\"labels\":");
	json_span_append(container_info_labels(info), &text);
	buffer_add_text(&text, "}");
	fd = openat(directory, FILE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 && (text.failed || write(fd, text.data, text.length) != (ssize_t)text.length))
		unlinkat(directory, FILE_NAME, 0);
}

bool label_cache_take(const char *bundle, struct container_info *info)
{
	CLEANUP(fd_close) int directory = open(bundle, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(fd_close) int fd = -1;
	struct error ignored;
	struct stat status;
	struct json_span cached;

	if (directory < 0)
		return false;
	fd = openat(directory, FILE_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	unlinkat(directory, FILE_NAME, 0);
	/* The bundle of a container with a user namespace belongs to that container's root. */
	return fstat(fd, &status) == 0 && status.st_uid == 0 &&
	       stream_read_all(fd, &text, VFPLUG_MESSAGE_MAX,
			       stream_now_msec() + READ_TIMEOUT_MSEC) == 0 &&
	       json_span_parse(buffer_text(&text), text.length, &cached) == 0 &&
	       json_span_is_object(json_span_get(cached, "labels")) &&
	       container_info_set(info, json_span_get(cached, "labels"),
				  json_span_get(cached, "name"), &ignored) == 0;
}
