/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct buffer;

/* The Prometheus text format. A scrape is mostly these calls, so they format nothing by printf. */

void exposition_family(struct buffer *out, const char *name, const char *type, const char *help);
/* Appends to a list of labels. One with an empty value is left out, which means the same. */
void exposition_label(struct buffer *labels, const char *name, const char *value);
void exposition_label_number(struct buffer *labels, const char *name, uint64_t value);
/* `labels` may be NULL. */
void exposition_sample(struct buffer *out, const char *name, const struct buffer *labels,
		       uint64_t value);
/* The same, with one more label. */
void exposition_sample_with(struct buffer *out, const char *name, const struct buffer *labels,
			    const char *extra_name, const char *extra_value, uint64_t value);

/* A family that is described just before its first sample, and not at all without one. */
struct family {
	const char *name;
	const char *type;
	const char *help;
	bool described;
};

void family_add(struct buffer *out, struct family *family, const struct buffer *labels,
		uint64_t value);
void family_add_with(struct buffer *out, struct family *family, const struct buffer *labels,
		     const char *extra_name, const char *extra_value, uint64_t value);
