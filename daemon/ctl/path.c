/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/path.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"

/* Each stands for /proc/PID and what is given here. */
static const struct {
	const char *path;
	const char *below;
} aliases[] = {
	{ "/proc/self", "" },
	{ "/proc/thread-self", "" },
	{ "/dev/fd", "/fd" },
	{ "/dev/stdin", "/fd/0" },
};

static int replace_alias(struct buffer *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		char pid[16];
		int r;

		if (!text_equal(buffer_text(path), aliases[i].path))
			continue;
		/* Not getpid(): /proc may be that of an outer PID namespace. */
		r = file_link_name(pid, sizeof(pid), "/proc/self");
		if (r < 0)
			return r;
		buffer_consume(path, path->length);
		buffer_printf(path, "/proc/%s%s", pid, aliases[i].below);
	}
	return 0;
}

static int add_components(struct buffer *path, const char *text)
{
	int r = 0;

	while (r == 0 && *text) {
		const size_t length = strcspn(text, "/");

		if (length > 1 || (length == 1 && text[0] != '.')) {
			buffer_add_text(path, "/");
			buffer_add(path, text, length);
			r = replace_alias(path);
		}
		text += length + (text[length] == '/');
	}
	return r;
}

int ctl_path_for_daemon(const char *path, struct buffer *output)
{
	CLEANUP(buffer_clear) struct buffer whole = { 0 };
	int r = 0;

	if (path[0] != '/') {
		CLEANUP(pointer_free) char *directory = getcwd(NULL, 0);

		r = directory ? add_components(&whole, directory) : -errno;
	}
	if (r == 0)
		r = add_components(&whole, path);
	if (r < 0)
		return r;
	buffer_add_text(output, whole.length > 0 ? buffer_text(&whole) : "/");
	return whole.failed || output->failed ? -ENOMEM : 0;
}
