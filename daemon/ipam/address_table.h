/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <pthread.h>
#include <stddef.h>

struct error;
struct lease;

/* The addresses that leases have. Attaches run side by side, so the workers share this, and each
 * enters an address before it puts that on a link. Start from ADDRESS_TABLE_EMPTY. */
struct address_table {
	pthread_mutex_t lock;
	struct address_entry *entries;
	size_t count;
};

#define ADDRESS_TABLE_EMPTY ((struct address_table){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Where nobody else may have the address. Each includes the one before. */
enum address_scope {
	ADDRESS_UNCHECKED,
	ADDRESS_IN_NETWORK, /* the lease's workload, pool and network */
	ADDRESS_IN_VLAN, /* other pools may or may not be wired to the same switch */
};

/* Enters all of the lease's assigned addresses, or none. -EADDRINUSE: the error names the holder.
 */
int address_table_add(struct address_table *table, const struct lease *lease,
		      enum address_scope scope, struct error *error);
void address_table_remove(struct address_table *table, const struct lease *lease);
