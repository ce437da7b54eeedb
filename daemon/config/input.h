/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "config/node.h"

struct buffer;
struct strv;

/* From a path to the text that the YAML parser sees. */

/* Refuses what is not a regular file, without blocking on it. */
int input_read(const char *path, struct buffer *bytes, struct error *error);

/* The paths of the files in the conf.d beside the main file, sorted, without the hidden ones. */
int input_list_conf_d(const char *main_path, struct strv *paths, struct error *error);

/* Replaces the text with one that changes whenever the main file or its conf.d does. It opens no
 * file. */
void input_describe(const char *main_path, struct buffer *description);

/* UTF-8 or UTF-16 with a BOM, to valid UTF-8 with no BOM and with LF line ends. */
int input_decode(const char *file, const char *bytes, size_t length, struct buffer *text,
		 struct error *error);

/* The place of a byte of decoded text. */
struct place input_place(const char *file, const char *text, size_t offset);
/* The text from the start of that line on. */
const char *input_line(const char *text, size_t number);
/* Whether there is a tab at the place, or in the indentation of its line. */
bool input_has_tab(const char *text, struct place place);
