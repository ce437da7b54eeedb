/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

#include "model/hardware.h"

/* The devices that have one fault, so that 128 VFs make one finding. Start from zeroes. */
struct device_list {
	size_t count;
	char first[DEVICE_ID_SIZE];
	char text[64]; /* "0000:41:10.0" or "0000:41:10.0 and 3 more" */
};

void device_list_add(struct device_list *list, const char *id);
