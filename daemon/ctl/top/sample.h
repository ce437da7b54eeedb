/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/labels.h"

#define SAMPLE_LABELS_MAX 256

/* One line of Prometheus' text format. The texts point into the line. */
struct sample {
	const char *name;
	struct label labels[SAMPLE_LABELS_MAX];
	size_t label_count;
	const char *value;
};

/* Takes the line apart in place. False for a comment, an empty line or a malformed one. */
bool sample_parse(char *line, struct sample *ret);
/* Empty if it is absent, as in Prometheus. */
const char *sample_label(const struct sample *sample, const char *key);
