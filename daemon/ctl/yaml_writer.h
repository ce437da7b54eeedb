/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct buffer;
struct json;

/* YAML for people. It is printable ASCII whatever the texts hold, since YAML has line breaks
 * outside ASCII too, and one of those would end a comment. */

void yaml_add_comment(struct buffer *output, const char *indent, const char *text);
/* An object as one entry of a list under a top-level key. */
void yaml_add_entry(struct buffer *output, const struct json *object, bool commented_out);
/* An object as one document. It takes objects and arrays that are not empty, and strings of
 * printable ASCII and inner newlines that start with no space. */
void yaml_add_document(struct buffer *output, const struct json *object);
