/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/strv.h"

#define NO_SUCH_SETTING "vfplug has no such setting"

struct json;

/* Reads values and remembers which, so that reader_list_unread() can report every other one. The
 * first failure sticks in `result`, and from then on every field reads as absent. */
struct reader {
	int result;
	struct error *error;
	struct strv notes; /* "file:line: path: text", for what was not carried over as it was */
	const char *first_file;
	struct strv texts;
	struct document *documents;
	size_t document_count;
	struct source_visit **visits;
	size_t visit_count;
	size_t work;
};

/* Where a value was written. Its texts live as long as the reader. */
struct source_place {
	const char *file;
	const char *path;
	uint32_t line;
};

/* Copies of one stand for the same place, and share what is known of it. */
struct source_value {
	struct reader *reader;
	const struct node *node; /* NULL: absent or null */
	struct source_place origin;
	bool embedded; /* in a string of the file, whose line then stands for it */
	struct source_visit *visit;
};

/* Text that lives as long as the reader, cut at 1 KiB. Never NULL. */
const char *reader_format(struct reader *reader, const char *format, ...) PRINTF(2, 3);
const char *reader_place(struct reader *reader, struct source_place origin);
void reader_note(struct reader *reader, struct source_place origin, const char *format, ...)
	PRINTF(3, 4);
void reader_fail(struct reader *reader, struct source_place origin, const char *format, ...)
	PRINTF(3, 4);
/* Returns `enough`, and fails for lack of memory without it. */
bool reader_has_memory(struct reader *reader, bool enough);
/* Notes each value of the input that was not read, dropped or ignored. */
void reader_list_unread(struct reader *reader);
void reader_clear(struct reader *reader);

#define source_note(source, ...) reader_note((source)->reader, (source)->origin, __VA_ARGS__)
#define source_fail(source, ...) reader_fail((source)->reader, (source)->origin, __VA_ARGS__)

/* Calls `read` for each document of a file. */
void source_read_file(struct reader *reader, const char *file, const char *bytes, size_t length,
		      void (*read)(const struct source_value *document, void *context),
		      void *context);
/* The JSON or YAML that a string holds. With `as_list`, it is a list without its brackets. */
struct source_value source_open(const struct source_value *string, bool as_list);

/* A field of a map. As in Go's JSON reader, case does not matter and the last one counts. */
struct source_value source_take(const struct source_value *map, const char *key);
/* The next field that was not taken and is not null, from `*index` on. False at the end. */
bool source_next(const struct source_value *map, size_t *index, const char **ret_key,
		 struct source_value *ret);
/* Notes once that a value, if it is set, is not carried over. That covers all that it holds. */
void source_drop(const struct source_value *source, const char *format, ...) PRINTF(2, 3);
/* The same without a note, for what has no bearing on a network or has a note already. */
void source_ignore(const struct source_value *source);
void source_ignore_field(const struct source_value *map, const char *key);
/* Drops each field that was not taken. */
void source_leave_rest(const struct source_value *map, const char *reason);
/* Anything as a list: a single value is a list of one. */
size_t source_length(const struct source_value *list);
struct source_value source_at(const struct source_value *list, size_t index);

/* Whether it is there, and not "", [] or {}. */
bool source_is_set(const struct source_value *source);
/* These count as reading it, and fail for another type. Absent and empty are NULL, false and -1. */
const char *source_text(const struct source_value *source);
const char *source_take_text(const struct source_value *map, const char *key);
const char *source_need_text(const struct source_value *map, const char *key);
bool source_take_bool(const struct source_value *map, const char *key);
int64_t source_number(const struct source_value *source);
/* Adds the value as it is, without fields that were dropped. */
void source_copy(const struct source_value *source, struct json *parent, const char *key);
