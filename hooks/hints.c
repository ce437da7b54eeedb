/* SPDX-License-Identifier: Apache-2.0 */
#include "hints.h"

#include <string.h>

#include "ctl/stream.h"
#include "vfplug.h"

#define READ_TIMEOUT_MSEC 1000

static int load_from(struct hints *hints, const char *path)
{
	CLEANUP(fd_close) int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(fd_close) int fd = -1;

	if (directory < 0)
		return -errno;
	fd = openat(directory, VFPLUG_LABEL_KEYS_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	hints->local_policies = faccessat(directory, VFPLUG_LOCAL_POLICIES_FILE, F_OK, 0) == 0;
	return bytes_read_all(&hints->keys, fd, VFPLUG_MESSAGE_MAX,
			      stream_now_msec() + READ_TIMEOUT_MSEC);
}

int hints_load(struct hints *hints, const char *runtime_dir, const char *state_dir)
{
	int r = load_from(hints, runtime_dir);

	if (r == -ENOENT && state_dir)
		r = load_from(hints, state_dir);
	return r == -ENOENT ? 0 : r;
}

static bool is_listed(const char *lines, struct slice key)
{
	while (*lines) {
		const size_t length = strcspn(lines, "\n");

		if (length > 0 && slice_equals_bytes(key, lines, length))
			return true;
		lines += length + (lines[length] == '\n');
	}
	return false;
}

struct slice hints_required_key(const struct hints *hints, struct slice labels)
{
	struct slice key, value = { 0 };

	while (slice_next(labels, &key, &value))
		if (is_listed(bytes_text(&hints->keys), key))
			return key;
	return (struct slice){ 0 };
}

void hints_clear(struct hints *hints)
{
	bytes_clear(&hints->keys);
	hints->local_policies = false;
}
