/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct json;

/* Appends an object as one YAML document. It takes objects and arrays that are not empty, and
 * strings of printable ASCII and inner newlines that start with no space. */
void yaml_add_document(struct buffer *output, const struct json *object);
