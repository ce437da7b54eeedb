/* SPDX-License-Identifier: Apache-2.0 */
#include "bytes.h"

#include <string.h>

#include "ctl/stream.h"

void bytes_add(struct bytes *bytes, const char *data, size_t length)
{
	if (bytes->failed || length == 0)
		return;
	if (length >= bytes->capacity - bytes->length) {
		const size_t capacity = 2 * (bytes->length + length) + 256;
		char *grown = realloc(bytes->data, capacity);

		if (!grown) {
			bytes->failed = true;
			return;
		}
		bytes->data = grown;
		bytes->capacity = capacity;
	}
	memcpy(bytes->data + bytes->length, data, length);
	bytes->length += length;
	bytes->data[bytes->length] = '\0';
}

void bytes_add_text(struct bytes *bytes, const char *text)
{
	bytes_add(bytes, text, strlen(text));
}

void bytes_add_quoted(struct bytes *bytes, const char *text)
{
	bytes_add_text(bytes, "\"");
	for (; *text; text++) {
		const unsigned char byte = (unsigned char)*text;
		char escape[8];

		if (byte < 0x20 || byte == '"' || byte == '\\') {
			snprintf(escape, sizeof(escape), "\\u%04x", byte);
			bytes_add_text(bytes, escape);
		} else {
			bytes_add(bytes, text, 1);
		}
	}
	bytes_add_text(bytes, "\"");
}

int bytes_read(struct bytes *bytes, int fd, size_t max, uint64_t deadline_msec)
{
	char chunk[16384];
	const ssize_t length = stream_read(fd, chunk, sizeof(chunk), deadline_msec);

	if (length <= 0)
		return (int)length;
	bytes_add(bytes, chunk, (size_t)length);
	if (bytes->failed)
		return -ENOMEM;
	return bytes->length > max ? -EFBIG : 1;
}

int bytes_read_all(struct bytes *bytes, int fd, size_t max, uint64_t deadline_msec)
{
	int r;

	do
		r = bytes_read(bytes, fd, max, deadline_msec);
	while (r > 0);
	return r;
}

const char *bytes_text(const struct bytes *bytes)
{
	return bytes->data ? bytes->data : "";
}

void bytes_clear(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){ 0 };
}
