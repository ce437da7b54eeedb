/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct document;
struct draft;
struct json;

/* A config as it was written, in JSON: its files merged, its aliases expanded and its comments
 * gone. Two are the same in spite of quotes, the spelling and order of keys, the spelling of a
 * boolean, and the brackets around a list of one. */

/* Sets `written` and the hashes of the draft's config and policies. */
int written_keep(const struct draft *draft, const struct document *documents, size_t count);

/* Appends an object for each difference: "path", and the values "from" and "to" where there are
 * any. Pools and policies are paired by name. Takes the `written` of two configs. */
int written_compare(const char *old, const char *new, struct json *changes);
