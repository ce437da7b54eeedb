/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct buffer;

/* Appends a regular expression, without anchors, that matches the same names of Kubernetes
 * namespaces as fnmatch() does with the glob. It has only letters, digits and "-[].*". If the glob
 * can match no such name, it returns false and appends nothing. */
bool glob_to_regex(const char *glob, struct buffer *output);
