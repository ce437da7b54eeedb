/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct error;
struct ip;
struct lease;

/* The addresses that leases have. Attaches run side by side, so the workers share this, and each
 * enters an address before it puts that on a link. Start from ADDRESS_TABLE_EMPTY. */
struct address_table {
	pthread_mutex_t lock;
	struct address_entry *entries;
	size_t count;
	uint64_t generation;
};

#define ADDRESS_TABLE_EMPTY ((struct address_table){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Where nobody else may have the address. Each includes the one before. */
enum address_scope {
	ADDRESS_UNCHECKED,
	ADDRESS_IN_NETWORK, /* the lease's workload, pool, network and address space */
	ADDRESS_IN_VLAN, /* other pools may or may not be wired to the same switch */
};

/* Enters all of the lease's assigned addresses, or none. -EADDRINUSE: the error names the holder.
 */
int address_table_add(struct address_table *table, const struct lease *lease,
		      enum address_scope scope, struct error *error);
void address_table_remove(struct address_table *table, const struct lease *lease);
/* Whether another lease has the address, in that one's network. */
bool address_table_has(struct address_table *table, const struct lease *lease, const struct ip *ip);

/* Counts the changes. */
uint64_t address_table_generation(struct address_table *table);
/* Calls back, with the lock held, until that fails. `space` is empty outside the built-in IPAM. */
int address_table_each(struct address_table *table,
		       int (*each)(void *userdata, const struct ip *ip, const char *space,
				   uint32_t vlan),
		       void *userdata);
