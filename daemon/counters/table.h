/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "model/hardware.h"

#define TABLE_KEY_SIZE (DEVICE_ID_SIZE + 1)

/* Values by key, for following the core: a pass marks what it needs, and sweeps the rest away.
 * Start from zeroes. */
struct table {
	struct table_entry {
		char key[TABLE_KEY_SIZE];
		bool needed;
		void *value;
	} * items; /* by key */
	size_t count;
	size_t next; /* is tried first, so that keys asked for in order take no search */
};

void *table_find(struct table *table, const char *key);
/* Marks the key, or adds it with a zeroed value of that size. NULL without memory. */
void *table_need(struct table *table, const char *key, size_t size);
/* Frees each value that is not marked, if `drop` returns true for it, and removes the marks. */
void table_sweep(struct table *table, bool (*drop)(void *userdata, const char *key, void *value),
		 void *userdata);
