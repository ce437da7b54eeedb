/* SPDX-License-Identifier: Apache-2.0 */
#include "memo.h"

#include <sys/stat.h>

#include "cause.h"
#include "ctl/stream.h"
#include "listing.h"
#include "vfplug.h"

#define FILE_NAME "vfplug-labels.json"
#define READ_TIMEOUT_MSEC 1000

void memo_leave(const char *bundle, const struct listing *listing)
{
	CLEANUP(fd_close) int directory = open(bundle, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(bytes_clear) struct bytes text = { 0 };
	CLEANUP(fd_close) int fd = -1;

	if (directory < 0)
		return;
	unlinkat(directory, FILE_NAME, 0);
	if (!listing_labels(listing).start)
		return;
	bytes_add_text(&text, "{\"name\":");
	bytes_add_quoted(&text, listing->name);
	bytes_add_text(&text, ",\"labels\":");
	slice_append(listing_labels(listing), &text);
	bytes_add_text(&text, "}");
	fd = openat(directory, FILE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 && (text.failed || write(fd, text.data, text.length) != (ssize_t)text.length))
		unlinkat(directory, FILE_NAME, 0);
}

bool memo_take(const char *bundle, struct listing *listing)
{
	CLEANUP(fd_close) int directory = open(bundle, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(bytes_clear) struct bytes text = { 0 };
	CLEANUP(fd_close) int fd = -1;
	struct cause ignored;
	struct stat status;
	struct slice memo;

	if (directory < 0)
		return false;
	fd = openat(directory, FILE_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	unlinkat(directory, FILE_NAME, 0);
	/* The bundle of a container with a user namespace belongs to that container's root. */
	return fstat(fd, &status) == 0 && status.st_uid == 0 &&
	       bytes_read_all(&text, fd, VFPLUG_MESSAGE_MAX,
			      stream_now_msec() + READ_TIMEOUT_MSEC) == 0 &&
	       slice_parse(bytes_text(&text), text.length, &memo) == 0 &&
	       slice_is_object(slice_get(memo, "labels")) &&
	       listing_set(listing, slice_get(memo, "labels"), slice_get(memo, "name"), &ignored) ==
		       0;
}
