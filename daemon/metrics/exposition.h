/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct buffer;

/* The Prometheus text format. A scrape is mostly these calls, so they format nothing by printf. */

void exposition_family(struct buffer *out, const char *name, const char *type, const char *help);
/* Appends to a list of labels. One with an empty value is left out, which means the same. */
void exposition_label(struct buffer *labels, const char *name, const char *value);
void exposition_label_number(struct buffer *labels, const char *name, uint64_t value);
/* All that follows a sample's name. `labels` may be NULL, and so may the value of the one more. */
void exposition_end_sample(struct buffer *out, const struct buffer *labels, const char *extra_name,
			   const char *extra_value, uint64_t value);
