/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

void *buffer_extend(struct buffer *buffer, size_t length)
{
	const size_t needed = buffer->length + length + 1;

	if (!buffer->failed && needed > buffer->capacity) {
		const size_t capacity = MAX(needed, MAX(2 * buffer->capacity, 256));
		char *data = realloc(buffer->data, capacity);

		buffer->failed = !data;
		if (data)
			*buffer = (struct buffer){ data, buffer->length, capacity, false };
	}
	if (buffer->failed)
		return NULL;
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
	return buffer->data + buffer->length - length;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
	void *room = buffer_extend(buffer, length);

	if (room && length)
		memcpy(room, bytes, length);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	CLEANUP(pointer_free) char *text = NULL;
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		text = NULL;
		buffer->failed = true;
		return;
	}
	buffer_add(buffer, text, (size_t)length);
}

int buffer_read(struct buffer *buffer, int fd, size_t max)
{
	char chunk[16384];
	const ssize_t length = read(fd, chunk, sizeof(chunk));

	if (length < 0)
		return -errno;
	buffer_add(buffer, chunk, (size_t)length);
	if (buffer->failed)
		return -ENOMEM;
	return buffer->length > max ? -EFBIG : length > 0;
}

int buffer_read_all(struct buffer *buffer, int fd, size_t max)
{
	int r;

	do
		r = buffer_read(buffer, fd, max);
	while (r > 0);
	return r;
}

void buffer_consume(struct buffer *buffer, size_t length)
{
	if (length == 0)
		return;
	buffer->length -= length;
	memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
