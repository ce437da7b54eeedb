/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A list of owned strings. Start from zeroes. */
struct strv {
	char **items;
	size_t count;
};

int strv_add(struct strv *strv, const char *text);
int strv_add_all(struct strv *strv, const struct strv *source);
bool strv_contains(const struct strv *strv, const char *text);
/* Whether any item, read as a glob, matches. */
bool strv_matches(const struct strv *globs, const char *text);
void strv_remove(struct strv *strv, const char *text);
void strv_sort(struct strv *strv);
void strv_clear(struct strv *strv);
