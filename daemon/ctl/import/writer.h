/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct buffer;
struct json;

/* YAML for people. It is printable ASCII whatever the texts hold, since YAML has line breaks
 * outside ASCII too, and one of those would end a comment. */

void import_write_comment(struct buffer *output, const char *indent, const char *text);
/* An object as one entry of a list under a top-level key. */
void import_write_entry(struct buffer *output, const struct json *object, bool commented_out);
