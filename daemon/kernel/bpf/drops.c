/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/drops.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "drops_map.h"
#include "kernel/bpf/drops_program.h"

#define BATCH_SIZE 1024

/* The two hash maps have keys of one size, and values of one type. */
union key {
	struct drops_link link;
	struct drops_cause cause;
};

/* Entries may be deleted on the way. */
static int each_entry(const struct drops *drops, enum drops_map map,
		      int (*function)(const union key *key, uint64_t value, void *userdata),
		      void *userdata)
{
	union key keys[BATCH_SIZE] = { 0 };
	uint64_t values[BATCH_SIZE] = { 0 };
	uint32_t position = 0;

	for (bool first = true;; first = false) {
		uint32_t count = BATCH_SIZE;
		const int end = bpf_map_lookup_batch(drops->map_fds[map], first ? NULL : &position,
						     &position, keys, values, &count, NULL);

		if (end < 0 && end != -ENOENT)
			return end;
		for (uint32_t i = 0; i < count; i++) {
			const int r = function(&keys[i], values[i], userdata);

			if (r < 0)
				return r;
		}
		if (end < 0)
			return 0;
	}
}

static int compare_accounts(const void *a, const void *b)
{
	const uint64_t *first = a, *second = b;

	return (*first > *second) - (*first < *second);
}

/* Deletes the entries of the accounts, or of all others. */
struct sweep {
	const uint64_t *accounts; /* sorted */
	size_t count;
	bool others;
	enum drops_map map;
	int fd;
};

static int sweep_entry(const union key *key, uint64_t value, void *userdata)
{
	const struct sweep *sweep = userdata;
	const uint64_t account = sweep->map == DROPS_LINKS ? value : key->cause.account;
	const bool listed = sweep->count > 0 && bsearch(&account, sweep->accounts, sweep->count,
							sizeof(account), compare_accounts);

	return listed == sweep->others ? 0 : bpf_map_delete_elem(sweep->fd, key);
}

static int sweep_map(const struct drops *drops, enum drops_map map, struct sweep sweep)
{
	sweep.map = map;
	sweep.fd = drops->map_fds[map];
	return each_entry(drops, map, sweep_entry, &sweep);
}

static int sweep_all(struct drops *drops, struct sweep sweep)
{
	union key any;
	int r = sweep_map(drops, DROPS_LINKS, sweep);

	if (r == 0)
		r = sweep_map(drops, DROPS_COUNTS, sweep);
	if (r == 0 && bpf_map_get_next_key(drops->map_fds[DROPS_LINKS], NULL, &any) == -ENOENT)
		r = drops_unpin(drops);
	return r;
}

int drops_watch(struct drops *drops, uint64_t account, uint64_t netns_cookie, uint32_t ifindex)
{
	const struct drops_link link = { .netns_cookie = netns_cookie, .ifindex = ifindex };
	const struct drops_cause other = { .account = account, .reason = DROPS_REASON_OTHER };
	const int links_fd = drops->map_fds[DROPS_LINKS];
	const uint64_t zero = 0;
	uint64_t present = 0;
	int r;

	if (bpf_map_lookup_elem(links_fd, &link, &present) < 0 || present != account) {
		r = bpf_map_update_elem(drops->map_fds[DROPS_COUNTS], &other, &zero, BPF_NOEXIST);
		/* The account is not new, so it may have another link. */
		if (r == -EEXIST)
			r = sweep_map(drops, DROPS_LINKS,
				      (struct sweep){ .accounts = &account, .count = 1 });
		/* -E2BIG: the counts are full, and it has to wait for room like any reason. */
		if (r == 0 || r == -E2BIG)
			r = bpf_map_update_elem(links_fd, &link, &account, BPF_ANY);
		if (r < 0)
			return r;
	}
	return drops->pinned ? 0 : drops_pin(drops);
}

int drops_forget(struct drops *drops, uint64_t account)
{
	return sweep_all(drops, (struct sweep){ .accounts = &account, .count = 1 });
}

int drops_retain(struct drops *drops, uint64_t *accounts, size_t count)
{
	ARRAY_SORT(accounts, count, compare_accounts);
	return sweep_all(drops,
			 (struct sweep){ .accounts = accounts, .count = count, .others = true });
}

static int add_count(const union key *key, uint64_t value, void *userdata)
{
	struct drop_counts *counts = userdata;

	if (value == 0)
		return 0;
	return ARRAY_APPEND(counts->items, counts->count,
			    (struct drop_count){ key->cause.account, key->cause.reason, value });
}

static int compare_counts(const void *a, const void *b)
{
	const struct drop_count *first = a, *second = b;

	return compare_accounts(&first->account, &second->account)
		       ?: (first->reason > second->reason) - (first->reason < second->reason);
}

int drops_read(const struct drops *drops, struct drop_counts *ret)
{
	CLEANUP(drop_counts_clear) struct drop_counts counts = { 0 };
	const int r = each_entry(drops, DROPS_COUNTS, add_count, &counts);

	if (r < 0)
		return r;
	ARRAY_SORT(counts.items, counts.count, compare_counts);
	*ret = counts;
	counts.items = NULL;
	return 0;
}

size_t drop_counts_find(const struct drop_counts *counts, uint64_t account)
{
	return ARRAY_LOWER_BOUND(counts->count, i, counts->items[i].account < account);
}

void drop_counts_clear(struct drop_counts *counts)
{
	pointer_free(&counts->items);
	counts->count = 0;
}
