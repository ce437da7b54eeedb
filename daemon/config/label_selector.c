/* SPDX-License-Identifier: Apache-2.0 */
#include "config/label_selector.h"

#include "base/text.h"

bool requirement_holds(const struct requirement *requirement, const char *value)
{
	const bool listed = value && strv_contains(&requirement->values, value);

	switch (requirement->op) {
	case LABEL_IN:
		return listed;
	case LABEL_NOT_IN:
		return !listed;
	case LABEL_EXISTS:
		return value;
	case LABEL_DOES_NOT_EXIST:
		return !value;
	}
	return false;
}

const struct requirement *label_selector_unmet(const struct label_selector *selector,
					       const struct labels *labels)
{
	for (size_t i = 0; i < selector->count; i++) {
		const struct requirement *requirement = &selector->items[i];

		if (!requirement_holds(requirement,
				       labels ? labels_get(labels, requirement->key) : NULL))
			return requirement;
	}
	return NULL;
}

void label_selector_clear(struct label_selector *selector)
{
	for (size_t i = 0; i < selector->count; i++) {
		free(selector->items[i].key);
		strv_clear(&selector->items[i].values);
	}
	free(selector->items);
	*selector = (struct label_selector){ 0 };
}
