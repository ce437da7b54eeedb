/* SPDX-License-Identifier: Apache-2.0 */
#include "fallback.h"

#include <string.h>

#include "stream.h"
#include "vfplug.h"

#define READ_TIMEOUT_MSEC 1000

static int load_from(struct fallback *fallback, const char *path)
{
	CLEANUP(fd_close) int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(fd_close) int fd = -1;

	if (directory < 0)
		return -errno;
	fd = openat(directory, VFPLUG_LABEL_KEYS_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	fallback->local_policies = faccessat(directory, VFPLUG_LOCAL_POLICIES_FILE, F_OK, 0) == 0;
	return stream_read_all(fd, &fallback->keys, VFPLUG_MESSAGE_MAX,
			       stream_now_msec() + READ_TIMEOUT_MSEC);
}

int fallback_load(struct fallback *fallback, const char *runtime_dir, const char *state_dir)
{
	int r = load_from(fallback, runtime_dir);

	if (r == -ENOENT && state_dir)
		r = load_from(fallback, state_dir);
	return r == -ENOENT ? 0 : r;
}

static bool is_listed(const char *lines, struct json_span key)
{
	while (*lines) {
		const size_t length = strcspn(lines, "\n");

		if (length > 0 && json_span_equals_bytes(key, lines, length))
			return true;
		lines += length + (lines[length] == '\n');
	}
	return false;
}

struct json_span fallback_required_key(const struct fallback *fallback, struct json_span labels)
{
	struct json_span key, value = { 0 };

	while (json_span_next(labels, &key, &value))
		if (is_listed(buffer_text(&fallback->keys), key))
			return key;
	return (struct json_span){ 0 };
}

void fallback_clear(struct fallback *fallback)
{
	buffer_clear(&fallback->keys);
	fallback->local_policies = false;
}
