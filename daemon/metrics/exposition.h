/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct buffer;

/* The Prometheus text format. */

void exposition_family(struct buffer *out, const char *name, const char *type, const char *help);
/* Appends to a list of labels. One with an empty value is left out, which means the same. */
void exposition_label(struct buffer *labels, const char *name, const char *value);
/* `labels` may be NULL. */
void exposition_sample(struct buffer *out, const char *name, const struct buffer *labels,
		       uint64_t value);
