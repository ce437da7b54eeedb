/* SPDX-License-Identifier: Apache-2.0 */
#include "config/input.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"

#define FILE_SIZE_MAX (4U * 1024 * 1024)

static int refuse_size(const char *file, struct error *error)
{
	return error_set(error, -EFBIG, "%s:1:1: the file is too large; the limit is 4 MiB", file);
}

int input_read(const char *path, struct buffer *bytes, struct error *error)
{
	struct stat status;
	int r;

	if (stat(path, &status) < 0)
		return error_errno(error, -errno, "%s: cannot read the file", path);
	if (S_ISDIR(status.st_mode))
		return error_set(error, -EISDIR, "%s: this is a directory; expected a YAML file",
				 path);
	if (!S_ISREG(status.st_mode))
		return error_set(error, -EINVAL,
				 "%s: this is a pipe, socket or device; expected a regular file",
				 path);
	r = file_read(path, FILE_SIZE_MAX, bytes);
	if (r == -EFBIG)
		return refuse_size(path, error);
	return r < 0 ? error_errno(error, r, "%s: cannot read the file", path) : 0;
}

int input_list_conf_d(const char *main_path, struct strv *paths, struct error *error)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char directory[PATH_MAX], path[PATH_MAX + NAME_MAX + 1];
	int r = -ENAMETOOLONG;

	if (TEXT_FORMAT(directory, "%.*sconf.d", (int)(basename(main_path) - main_path), main_path))
		r = directory_list(directory, &names);
	for (size_t i = 0; r == 0 && i < names.count; i++) {
		TEXT_FORMAT(path, "%s/%s", directory, names.items[i]);
		if (names.items[i][0] != '.')
			r = strv_add(paths, path);
	}
	return r == 0 || r == -ENOENT
		       ? 0
		       : error_errno(error, r, "%s: cannot read the directory", directory);
}

static void describe_file(const char *path, struct buffer *description)
{
	struct stat file;

	if (stat(path, &file) < 0)
		buffer_printf(description, "%s error %d\n", path, errno);
	else
		buffer_printf(description, "%s %ju %jd %jd.%ld\n", path, (uintmax_t)file.st_ino,
			      (intmax_t)file.st_size, (intmax_t)file.st_ctim.tv_sec,
			      file.st_ctim.tv_nsec);
}

void input_describe(const char *main_path, struct buffer *description)
{
	CLEANUP(strv_clear) struct strv paths = { 0 };

	buffer_clear(description);
	describe_file(main_path, description);
	buffer_printf(description, "%d\n", input_list_conf_d(main_path, &paths, NULL));
	for (size_t i = 0; i < paths.count; i++)
		describe_file(paths.items[i], description);
}

static bool is_continuation(char byte)
{
	return ((unsigned char)byte & 0xc0) == 0x80;
}

struct place input_place(const char *file, const char *text, size_t offset)
{
	struct place place = { file, 1, 1 };

	for (size_t i = 0; i < offset; i++)
		if (text[i] == '\n')
			place = (struct place){ file, place.line + 1, 1 };
		else if (!is_continuation(text[i]))
			place.column++;
	return place;
}

const char *input_line(const char *text, size_t number)
{
	for (size_t line = 1; line < number && *text; text++)
		line += *text == '\n';
	return text;
}

bool input_has_tab(const char *text, struct place place)
{
	text = input_line(text, place.line);
	if (text[strspn(text, " ")] == '\t')
		return true;
	for (uint32_t column = 1; column < place.column && *text; text++)
		column += !is_continuation(text[1]);
	return *text == '\t';
}

/* A lone surrogate comes out as broken UTF-8, to be refused with its place like any other. */
static void add_character(struct buffer *text, uint32_t point)
{
	static const uint8_t lead[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	const size_t last = (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	uint8_t bytes[4];

	for (size_t i = last; i > 0; i--, point >>= 6)
		bytes[i] = 0x80 | (point & 0x3f);
	bytes[0] = (uint8_t)(lead[last] | point);
	buffer_add(text, bytes, last + 1);
}

static void add_utf16(struct buffer *text, const uint8_t *bytes, size_t length)
{
	const size_t high = bytes[0] == 0xff, low = !high;
	size_t i;

	for (i = 2; i + 1 < length; i += 2) {
		uint32_t point = (uint32_t)bytes[i + high] << 8 | bytes[i + low];

		if ((point & 0xfc00) == 0xd800 && i + 3 < length &&
		    (bytes[i + 2 + high] & 0xfc) == 0xdc) {
			i += 2;
			point = 0x10000 + ((point & 0x3ff) << 10 | (bytes[i + high] & 3U) << 8 |
					   bytes[i + low]);
		}
		add_character(text, point);
	}
	if (i < length)
		add_character(text, 0xd800);
}

static void unify_line_ends(struct buffer *text)
{
	size_t kept = 0;

	for (size_t i = 0; i < text->length; i++)
		if (text->data[i] != '\r')
			text->data[kept++] = text->data[i];
		else if (text->data[i + 1] != '\n')
			text->data[kept++] = '\n';
	text->data[kept] = '\0';
	text->length = kept;
}

/* Files that were joined bring theirs to the start of a later line. */
static void drop_byte_order_marks(struct buffer *text)
{
	size_t kept = 0;

	for (size_t i = 0; i < text->length; i++)
		if ((kept == 0 || text->data[kept - 1] == '\n') &&
		    text_after(text->data + i, UTF8_BOM))
			i += strlen(UTF8_BOM) - 1;
		else
			text->data[kept++] = text->data[i];
	text->data[kept] = '\0';
	text->length = kept;
}

/* YAML allows tabs on a line that is blank or only a comment, but libyaml does not. */
static void blank_idle_tabs(char *line)
{
	while (*line) {
		const size_t indent = strspn(line, " \t");

		if (strchr("#\n", line[indent]))
			memset(line, ' ', indent);
		line = strchrnul(line, '\n');
		line += *line == '\n';
	}
}

int input_decode(const char *file, const char *bytes, size_t length, struct buffer *text,
		 struct error *error)
{
	if (length > FILE_SIZE_MAX)
		return refuse_size(file, error);
	if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
		add_utf16(text, (const uint8_t *)bytes, length);
	else if (length > 0)
		buffer_add(text, bytes, length);
	if (text->failed)
		return error_no_memory(error);
	if (text->length == 0)
		return 0;

	unify_line_ends(text);
	drop_byte_order_marks(text);
	for (size_t i = 0, step; i < text->length; i += step) {
		step = text->data[i] ? text_utf8_length(text->data + i) : 0;
		if (step == 0)
			return place_refuse(
				input_place(file, text->data, i), error,
				"the byte 0x%02x is not text; save the file as UTF-8, or as UTF-16 with a BOM",
				(unsigned char)text->data[i]);
	}
	blank_idle_tabs(text->data);
	return 0;
}
