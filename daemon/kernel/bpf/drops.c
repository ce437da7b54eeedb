/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/drops.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "drops.skel.h"
#include "drops_map.h"
#include "kernel/bpf/counters_log.h"
#include "kernel/bpf/drops_reasons.h"
#include "kernel/bpf/pinned_map.h"

#define BATCH_SIZE 1024

/* The loaded program and its pins: BPF_DIR/drops/{links,counts,turn,program-GENERATION}. */

enum drops_map {
	DROPS_LINKS,
	DROPS_COUNTS,
	DROPS_TURN,
	DROPS_MAP_COUNT,
};

struct drops {
	char *folder;
	int map_fds[DROPS_MAP_COUNT];
	int link_fd;
	uint64_t generation;
	bool pinned;
};

#define FOLDER "%s/drops"
#define FOLDER_MODE 0700
#define PROGRAM_PREFIX "program-"
#define PROGRAM_NAME PROGRAM_PREFIX "%" PRIu64

static const char *const map_names[DROPS_MAP_COUNT] = { "links", "counts", "turn" };

static void skeleton_free(struct drops_bpf **skeleton)
{
	if (*skeleton)
		drops_bpf__destroy(TAKE_PTR(*skeleton));
}

static struct bpf_map *map_for(const struct drops_bpf *skeleton, enum drops_map map)
{
	struct bpf_map *const maps[DROPS_MAP_COUNT] = { skeleton->maps.vfplug_links,
							skeleton->maps.vfplug_counts,
							skeleton->maps.vfplug_turn };

	return maps[map];
}

static int pin_one(const struct drops *drops, const char *name, int fd)
{
	char path[PATH_MAX];
	const int r = TEXT_FORMAT(path, "%s/%s", drops->folder, name) ? bpf_obj_pin(fd, path)
								      : -ENAMETOOLONG;

	/* drops_new() leaves nothing there that is not ours. */
	return r == -EEXIST ? 0 : r;
}

static int drops_pin(struct drops *drops)
{
	char name[NAME_MAX];
	int r = directory_make(drops->folder, FOLDER_MODE);

	for (enum drops_map map = 0; r == 0 && map < DROPS_MAP_COUNT; map++)
		r = pin_one(drops, map_names[map], drops->map_fds[map]);
	TEXT_FORMAT(name, PROGRAM_NAME, drops->generation);
	if (r == 0)
		r = pin_one(drops, name, drops->link_fd);
	drops->pinned = r == 0;
	return r;
}

static int drops_unpin(struct drops *drops)
{
	drops->pinned = false;
	return directory_remove(drops->folder);
}

int drops_remove(const char *bpf_dir)
{
	char folder[PATH_MAX];

	return TEXT_FORMAT(folder, FOLDER, bpf_dir) ? directory_remove(folder) : -ENAMETOOLONG;
}

static int open_pinned(const struct drops *drops, enum drops_map map, const struct bpf_map *wanted)
{
	const struct map_layout layout = { .type = bpf_map__type(wanted),
					   .key_size = bpf_map__key_size(wanted),
					   .value_size = bpf_map__value_size(wanted) };
	char path[PATH_MAX];

	if (!TEXT_FORMAT(path, "%s/%s", drops->folder, map_names[map]))
		return -ENAMETOOLONG;
	return pinned_map_open(path, &layout, NULL);
}

/* Takes all of the pinned maps, or else removes what there is. */
static int adopt_maps(struct drops *drops, const struct drops_bpf *skeleton)
{
	int r = 0;

	for (enum drops_map map = 0; r >= 0 && map < DROPS_MAP_COUNT; map++)
		r = drops->map_fds[map] = open_pinned(drops, map, map_for(skeleton, map));
	if (r == -ENOENT) {
		for (enum drops_map map = 0; map < DROPS_MAP_COUNT; map++)
			fd_close(&drops->map_fds[map]);
		return drops_unpin(drops);
	}
	for (enum drops_map map = 0; r >= 0 && map < DROPS_MAP_COUNT; map++)
		r = bpf_map__reuse_fd(map_for(skeleton, map), drops->map_fds[map]);
	drops->pinned = r == 0;
	return r;
}

static int load_and_attach(struct drops *drops, const struct reasons *reasons, struct error *error)
{
	CLEANUP(skeleton_free) struct drops_bpf *skeleton = drops_bpf__open();
	int r;

	if (!skeleton)
		return error_errno(error, -errno, "cannot open the eBPF program");
	r = adopt_maps(drops, skeleton);
	if (r < 0)
		return error_errno(error, r, "cannot use %s", drops->folder);
	skeleton->rodata->generation = drops->generation;
	skeleton->rodata->unspecified = reasons_code(reasons, "NOT_SPECIFIED");
	r = drops_bpf__load(skeleton);
	if (r < 0)
		return error_errno(error, r, "cannot load the eBPF program");

	for (enum drops_map map = 0; map < DROPS_MAP_COUNT; map++) {
		if (drops->map_fds[map] >= 0)
			continue;
		drops->map_fds[map] =
			fcntl(bpf_map__fd(map_for(skeleton, map)), F_DUPFD_CLOEXEC, 0);
		if (drops->map_fds[map] < 0)
			return error_errno(error, -errno, "cannot keep the eBPF maps");
	}
	r = drops->link_fd =
		bpf_raw_tracepoint_open("kfree_skb", bpf_program__fd(skeleton->progs.vfplug_drops));
	return r < 0 ? error_errno(error, r, "cannot attach to the tracepoint kfree_skb") : 0;
}

static int remove_other_programs(const struct drops *drops)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char own[NAME_MAX], path[PATH_MAX];
	int r = directory_list(drops->folder, &names);

	TEXT_FORMAT(own, PROGRAM_NAME, drops->generation);
	for (size_t i = 0; r == 0 && i < names.count; i++)
		if (text_after(names.items[i], PROGRAM_PREFIX) &&
		    !text_equal(names.items[i], own) &&
		    TEXT_FORMAT(path, "%s/%s", drops->folder, names.items[i]))
			r = file_remove(path);
	return r;
}

/* Wherever the process dies in this, the program whose turn it is has a pin. */
static int take_turn(struct drops *drops)
{
	const uint32_t key = 0;
	int r = drops->pinned ? drops_pin(drops) : 0;

	if (r == 0)
		r = bpf_map_update_elem(drops->map_fds[DROPS_TURN], &key, &drops->generation,
					BPF_ANY);
	return r == 0 && drops->pinned ? remove_other_programs(drops) : r;
}

int drops_new(const char *bpf_dir, const struct reasons *reasons, struct drops **ret,
	      struct error *error)
{
	CLEANUP(drops_free) struct drops *drops = malloc(sizeof(*drops));
	int r;

	if (!drops)
		return error_no_memory(error);
	/* Pins do not outlast the boot, and neither does this clock. */
	*drops = (struct drops){ .map_fds = { -1, -1, -1 },
				 .link_fd = -1,
				 .generation = clock_now_usec() };
	if (asprintf(&drops->folder, FOLDER, bpf_dir) < 0) {
		drops->folder = NULL;
		return error_no_memory(error);
	}
	counters_log_libbpf();
	r = load_and_attach(drops, reasons, error);
	/* libbpf has had the kernel's BTF in memory, which is as large as the rest of the daemon.
	 */
	malloc_trim(0);
	if (r < 0)
		return r;
	r = take_turn(drops);
	if (r < 0)
		return error_errno(error, r, "cannot take over in %s", drops->folder);
	*ret = TAKE_PTR(drops);
	return 0;
}

void drops_free(struct drops **drops)
{
	if (!*drops)
		return;
	for (enum drops_map map = 0; map < DROPS_MAP_COUNT; map++)
		fd_close(&(*drops)->map_fds[map]);
	fd_close(&(*drops)->link_fd);
	free((*drops)->folder);
	pointer_free(drops);
}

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
	const bool listed = ARRAY_SEARCH(&account, sweep->accounts, sweep->count, compare_accounts);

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

int drops_watch_too(struct drops *drops, uint64_t account, uint64_t netns_cookie, uint32_t ifindex)
{
	const struct drops_link link = { .netns_cookie = netns_cookie, .ifindex = ifindex };

	return bpf_map_update_elem(drops->map_fds[DROPS_LINKS], &link, &account, BPF_ANY);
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
	*ret = TAKE_STRUCT(counts);
	return 0;
}

size_t drop_counts_find(const struct drop_counts *counts, uint64_t account)
{
	return ARRAY_LOWER_BOUND(counts->count, i, counts->items[i].account < account);
}
