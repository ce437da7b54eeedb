/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/drops_program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "drops.skel.h"
#include "kernel/bpf/counters_log.h"
#include "kernel/bpf/drops.h"
#include "kernel/bpf/drops_reasons.h"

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

int drops_pin(struct drops *drops)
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

int drops_unpin(struct drops *drops)
{
	drops->pinned = false;
	return directory_remove(drops->folder);
}

int drops_remove(const char *bpf_dir)
{
	char folder[PATH_MAX];

	return TEXT_FORMAT(folder, FOLDER, bpf_dir) ? directory_remove(folder) : -ENAMETOOLONG;
}

/* Returns a descriptor. -ENOENT also for a map of another layout. */
static int open_pinned(const struct drops *drops, enum drops_map map, const struct bpf_map *wanted)
{
	CLEANUP(fd_close) int fd = -1;
	struct bpf_map_info info = { 0 };
	uint32_t size = sizeof(info);
	char path[PATH_MAX];
	int r;

	if (!TEXT_FORMAT(path, "%s/%s", drops->folder, map_names[map]))
		return -ENAMETOOLONG;
	fd = bpf_obj_get(path);
	r = fd < 0 ? fd : bpf_obj_get_info_by_fd(fd, &info, &size);
	if (r < 0)
		return r;
	if (info.type != bpf_map__type(wanted) || info.key_size != bpf_map__key_size(wanted) ||
	    info.value_size != bpf_map__value_size(wanted))
		return -ENOENT;
	return TAKE_FD(fd);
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
