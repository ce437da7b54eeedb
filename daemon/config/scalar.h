/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "config/schema.h"

/* Readers of single values, for the rows of a schema. Each names the type of its target. */

extern const struct choice scalar_booleans[];

/* Whether the text is one of the words for true or false. */
bool scalar_to_bool(const char *text, bool *ret);
bool scalar_has_control_character(const char *text);
/* In lower case, as Kubernetes takes one before the slash of a name. */
bool scalar_is_domain(const char *text);

/* bool. */
int scalar_read_bool(const struct value *value, void *target);
/* uint32_t or an enum, from the field's choices. */
int scalar_read_choice(const struct value *value, void *target);
/* uint32_t, within the field's bounds. */
int scalar_read_number(const struct value *value, void *target);
/* uint32_t, in Mbit/s. */
int scalar_read_rate(const struct value *value, void *target);
/* uint64_t, in bytes, from a size with a unit as Kubernetes writes it. */
int scalar_read_size(const struct value *value, void *target);
/* uint64_t, in microseconds. */
int scalar_read_duration(const struct value *value, void *target);

/* char *: any text on one line. */
int scalar_read_line(const struct value *value, void *target);
/* char *: safe as a file name, a metric's label and a CNI network; at most the field's max. */
int scalar_read_name(const struct value *value, void *target);
/* char *: absolute; at most the field's max. */
int scalar_read_path(const struct value *value, void *target);
/* Appends to a struct strv: a name or a glob. */
int scalar_add_word(const struct value *value, void *target);

/* These report running out of memory. */
int scalar_store(const struct value *value, const char *text, char **target);
int scalar_append(const struct value *value, const char *text, struct strv *target);
