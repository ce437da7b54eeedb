/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/address_table.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "store/lease.h"

struct address_entry {
	struct ip ip;
	char token[LEASE_TOKEN_SIZE];
	char space[ADDRESS_SPACE_SIZE];
	uint32_t vlan;
	uint64_t netns_cookie;
	char *pool;
	char *network;
	char *holder;
};

static bool is_in_scope(const struct address_entry *entry, const struct lease *lease,
			enum address_scope scope)
{
	if (scope == ADDRESS_UNCHECKED)
		return false;
	return text_equal(entry->pool, lease->pool) ||
	       text_equal(entry->network, lease->settings.network) ||
	       ((entry->netns_cookie == lease->owner.netns_cookie ||
		 (entry->space[0] && text_equal(entry->space, lease->settings.address_space))) &&
		!ip_is_link_local(&entry->ip)) ||
	       (scope == ADDRESS_IN_VLAN && entry->vlan == settings_vlan(&lease->settings));
}

static void remove_entries(struct address_table *table, const struct lease *lease)
{
	for (size_t i = table->count; i-- > 0;) {
		const struct address_entry *entry = &table->entries[i];

		if (!text_equal(entry->token, lease->token))
			continue;
		free(entry->pool);
		free(entry->network);
		free(entry->holder);
		ARRAY_REMOVE(table->entries, table->count, i);
		table->generation++;
	}
	if (table->count == 0)
		pointer_free(&table->entries);
}

static struct address_entry *find_other(const struct address_table *table,
					const struct lease *lease, const struct ip *ip,
					enum address_scope scope)
{
	for (size_t i = 0; i < table->count; i++) {
		struct address_entry *entry = &table->entries[i];

		if (ip_equal(&entry->ip, ip) && !text_equal(entry->token, lease->token) &&
		    is_in_scope(entry, lease, scope))
			return entry;
	}
	return NULL;
}

static int add_entry(struct address_table *table, const struct lease *lease, const struct ip *ip,
		     enum address_scope scope, struct error *error)
{
	struct address_entry *entry = find_other(table, lease, ip, scope);

	if (entry)
		return error_set(error, -EADDRINUSE, "the address %s is held by %s",
				 ip_text(ip).text, entry->holder);
	entry = ARRAY_ADD(table->entries, table->count);
	if (!entry)
		return error_no_memory(error);
	*entry = (struct address_entry){
		.ip = *ip,
		.vlan = settings_vlan(&lease->settings),
		.netns_cookie = lease->owner.netns_cookie,
		.pool = strdup(lease->pool),
		.network = strdup(lease->settings.network),
		.holder = strdup(owner_title(&lease->owner).text),
	};
	TEXT_COPY(entry->token, lease->token);
	TEXT_COPY(entry->space, lease->settings.address_space);
	table->generation++;
	return entry->pool && entry->network && entry->holder ? 0 : error_no_memory(error);
}

int address_table_add(struct address_table *table, const struct lease *lease,
		      enum address_scope scope, struct error *error)
{
	int r = 0;

	pthread_mutex_lock(&table->lock);
	for (size_t i = 0; r == 0 && i < lease->assigned.address_count; i++)
		r = add_entry(table, lease, &lease->assigned.addresses[i].prefix.ip, scope, error);
	if (r < 0)
		remove_entries(table, lease);
	pthread_mutex_unlock(&table->lock);
	return r;
}

void address_table_remove(struct address_table *table, const struct lease *lease)
{
	pthread_mutex_lock(&table->lock);
	remove_entries(table, lease);
	pthread_mutex_unlock(&table->lock);
}

bool address_table_has(struct address_table *table, const struct lease *lease, const struct ip *ip)
{
	bool found;

	pthread_mutex_lock(&table->lock);
	found = find_other(table, lease, ip, ADDRESS_IN_NETWORK);
	pthread_mutex_unlock(&table->lock);
	return found;
}

uint64_t address_table_generation(struct address_table *table)
{
	uint64_t generation;

	pthread_mutex_lock(&table->lock);
	generation = table->generation;
	pthread_mutex_unlock(&table->lock);
	return generation;
}

int address_table_each(struct address_table *table,
		       int (*each)(void *userdata, const struct ip *ip, const char *space,
				   uint32_t vlan),
		       void *userdata)
{
	int r = 0;

	pthread_mutex_lock(&table->lock);
	for (size_t i = 0; r == 0 && i < table->count; i++)
		r = each(userdata, &table->entries[i].ip, table->entries[i].space,
			 table->entries[i].vlan);
	pthread_mutex_unlock(&table->lock);
	return r;
}
