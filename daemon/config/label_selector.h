/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/labels.h"
#include "base/strv.h"

/* Kubernetes' label selectors, for workloads, namespaces and nodes. */

enum label_operator {
	LABEL_IN,
	LABEL_NOT_IN,
	LABEL_EXISTS,
	LABEL_DOES_NOT_EXIST,
};

/* An entry of matchExpressions, or of matchLabels as LABEL_IN with one value. */
struct requirement {
	char *key;
	enum label_operator op;
	struct strv values;
};

struct label_selector {
	struct requirement *items;
	size_t count;
};

enum selection {
	SELECTED,
	NOT_SELECTED,
	UNDECIDED, /* it depends on labels that are not known */
};

/* `value` is NULL for a label that is absent. */
bool requirement_holds(const struct requirement *requirement, const char *value);
/* The first requirement that the labels do not meet, or NULL. NULL labels are none. */
const struct requirement *label_selector_unmet(const struct label_selector *selector,
					       const struct labels *labels);
void label_selector_clear(struct label_selector *selector);
