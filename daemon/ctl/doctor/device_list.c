/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/device_list.h"

#include "base/text.h"

void device_list_add(struct device_list *list, const char *id)
{
	if (list->count++ == 0) {
		TEXT_COPY(list->first, id);
		TEXT_COPY(list->text, id);
	} else {
		TEXT_FORMAT(list->text, "%s and %zu more", list->first, list->count - 1);
	}
}
