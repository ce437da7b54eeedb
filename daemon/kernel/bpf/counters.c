/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/counters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <libgen.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "counters.skel.h"
#include "kernel/bpf/counters_log.h"
#include "kernel/bpf/counters_pins.h"
#include "kernel/bpf/object_hash.h"
#include "kernel/bpf/counters_tc.h"
#include "kernel/ns/netns.h"

#define FOLDER_MODE 0700

/* One call's view of a device's counters. */
struct instance {
	struct pins pins;
	int ifindex;
	bool packet_sizes;
	bool replace_only;
	int map_fds[PINNED_MAP_COUNT]; /* -1: there is no such map yet */
	uint32_t totals_id;
	uint32_t program_ids[TC_SIDE_COUNT]; /* ours that are on the link; 0: none */
	struct counters_bpf *loaded; /* NULL until a program is needed */
	struct error *error;
};

static void instance_clear(struct instance *instance)
{
	for (enum pinned_map map = 0; map < PINNED_MAP_COUNT; map++)
		fd_close(&instance->map_fds[map]);
	if (instance->loaded)
		counters_bpf__destroy(TAKE_PTR(instance->loaded));
}

static uint64_t own_hash(void)
{
	size_t size;
	const void *bytes = counters_bpf__elf_bytes(&size);

	return object_hash(bytes, size);
}

static struct stamp stamp_for(const struct instance *instance)
{
	struct stamp stamp = { .object_hash = own_hash(), .packet_sizes = instance->packet_sizes };

	memcpy(stamp.program_ids, instance->program_ids, sizeof(stamp.program_ids));
	return stamp;
}

static bool is_up_to_date(const struct instance *instance)
{
	const struct stamp wanted = stamp_for(instance);
	struct stamp found;

	return instance->map_fds[PINNED_DETAILS] >= 0 &&
	       pins_read_stamp(&instance->pins, &found) == 0 &&
	       found.object_hash == wanted.object_hash &&
	       found.packet_sizes == wanted.packet_sizes &&
	       memcmp(found.program_ids, wanted.program_ids, sizeof(found.program_ids)) == 0;
}

static struct bpf_program *program_for(const struct instance *instance, enum tc_side side)
{
	const struct counters_bpf *loaded = instance->loaded;

	if (side == TC_SIDE_INGRESS)
		return instance->packet_sizes ? loaded->progs.vfplug_rx_sizes
					      : loaded->progs.vfplug_receive;
	return instance->packet_sizes ? loaded->progs.vfplug_tx_sizes
				      : loaded->progs.vfplug_transmit;
}

static struct bpf_map *map_for(const struct instance *instance, enum pinned_map map)
{
	return map == PINNED_TOTALS ? instance->loaded->maps.vfplug_counters
				    : instance->loaded->maps.vfplug_details;
}

/* Loads the programs around the pinned maps, or around new ones, which it pins. */
static int load(struct instance *instance)
{
	struct error *error = instance->error;
	struct bpf_program *program;
	int r = 0;

	instance->loaded = counters_bpf__open();
	if (!instance->loaded)
		return error_errno(error, -errno, "cannot open the eBPF counters");
	bpf_object__for_each_program(program, instance->loaded->obj) bpf_program__set_autoload(
		program, program == program_for(instance, TC_SIDE_INGRESS) ||
				 program == program_for(instance, TC_SIDE_EGRESS));
	for (enum pinned_map map = 0; r == 0 && map < PINNED_MAP_COUNT; map++)
		if (instance->map_fds[map] >= 0)
			r = bpf_map__reuse_fd(map_for(instance, map), instance->map_fds[map]);
	if (r == 0)
		r = counters_bpf__load(instance->loaded);
	if (r < 0)
		return error_errno(error, r, "cannot load the eBPF counters");

	r = directory_make(instance->pins.folder, FOLDER_MODE);
	for (enum pinned_map map = 0; r == 0 && map < PINNED_MAP_COUNT; map++) {
		if (instance->map_fds[map] >= 0)
			continue;
		r = file_remove(instance->pins.maps[map]);
		if (r == 0)
			r = bpf_obj_pin(bpf_map__fd(map_for(instance, map)),
					instance->pins.maps[map]);
	}
	return r < 0 ? error_errno(error, r, "cannot pin in %s", instance->pins.folder) : 0;
}

/* Gives the id of our program there, or 0. */
static uint32_t filter_program(const struct instance *instance, enum tc_side side)
{
	if (instance->map_fds[PINNED_TOTALS] < 0)
		return 0;
	return clsact_program(instance->ifindex, side, instance->totals_id);
}

/* A BPF link tells only its ifindex, which every namespace has, so it is the device that is asked
 * whether the pinned link is on it. */
static int find_link(struct instance *instance, enum tc_side side)
{
	struct tcx_chain chain = { 0 };
	uint32_t link_id = 0;
	int r = tcx_query(instance->ifindex, side, &chain);

	if (r == -EOPNOTSUPP)
		return error_set(instance->error, r, "this kernel has no tcx");
	if (r == 0)
		r = pins_link_id(&instance->pins, side, &link_id);
	if (r < 0)
		return error_errno(instance->error, r, "cannot list the link's tcx programs");
	for (uint32_t i = 0; link_id != 0 && i < chain.count; i++)
		if (chain.link_ids[i] == link_id)
			instance->program_ids[side] = chain.program_ids[i];
	return 0;
}

static int put_link(struct instance *instance, enum tc_side side, int program_fd)
{
	CLEANUP(fd_close) int link_fd = -1;
	const char *path = instance->pins.links[side];
	struct error *error = instance->error;
	int r;

	/* Each packet meets either the old program or the new, and both count into one map. */
	if (instance->program_ids[side]) {
		link_fd = bpf_obj_get(path);
		r = link_fd < 0 ? link_fd : bpf_link_update(link_fd, program_fd, NULL);
		return r < 0 ? error_errno(error, r, "cannot replace the program of %s", path) : 0;
	}
	/* The old goes before the new comes, so that no packet counts twice. */
	r = pins_remove_link(&instance->pins, side);
	if (r == 0 && filter_program(instance, side))
		r = clsact_detach(instance->ifindex, side);
	if (r < 0)
		return error_errno(error, r, "cannot remove the old %s counter",
				   tc_side_name(side));
	link_fd = tcx_link_first(instance->ifindex, side, program_fd);
	if (link_fd < 0)
		return error_errno(error, link_fd, "cannot attach the %s counter",
				   tc_side_name(side));
	r = bpf_obj_pin(link_fd, path);
	return r < 0 ? error_errno(error, r, "cannot pin %s", path) : 0;
}

static int find_filter(struct instance *instance, enum tc_side side)
{
	const int r = pins_remove_link(&instance->pins, side);

	if (r < 0)
		return error_errno(instance->error, r, "cannot remove the old %s counter",
				   tc_side_name(side));
	instance->program_ids[side] = filter_program(instance, side);
	return 0;
}

static int put_filter(struct instance *instance, enum tc_side side, int program_fd)
{
	return clsact_attach(instance->ifindex, side, program_fd, instance->error);
}

static uint32_t id_of_program(int fd)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(fd, &info, &size) == 0 ? info.id : 0;
}

static int ensure(struct instance *instance, int (*find)(struct instance *, enum tc_side),
		  int (*put)(struct instance *, enum tc_side, int program_fd))
{
	uint32_t *ids = instance->program_ids;
	struct stamp stamp;
	int r = find(instance, TC_SIDE_INGRESS);

	if (r == 0)
		r = find(instance, TC_SIDE_EGRESS);
	if (r < 0)
		return r;
	if (instance->replace_only && !ids[TC_SIDE_INGRESS] && !ids[TC_SIDE_EGRESS])
		return error_set(instance->error, -ENOLINK, "its link has lost the counters");
	if (ids[TC_SIDE_INGRESS] && ids[TC_SIDE_EGRESS] && is_up_to_date(instance))
		return 0;

	r = load(instance);
	for (enum tc_side side = 0; r == 0 && side < TC_SIDE_COUNT; side++) {
		const int fd = bpf_program__fd(program_for(instance, side));

		r = put(instance, side, fd);
		ids[side] = id_of_program(fd);
	}
	if (r < 0)
		return r;
	stamp = stamp_for(instance);
	r = pins_write_stamp(&instance->pins, &stamp);
	return r < 0 ? error_errno(instance->error, r, "cannot write %s", instance->pins.stamp) : 0;
}

static int ensure_links(void *instance)
{
	return ensure(instance, find_link, put_link);
}

static int ensure_filters(void *instance)
{
	return ensure(instance, find_filter, put_filter);
}

static int ensure_either(void *instance)
{
	const int r = ensure_links(instance);

	return r == -EOPNOTSUPP ? ensure_filters(instance) : r;
}

static int open_maps(struct instance *instance)
{
	int r = pins_open_map(&instance->pins, PINNED_TOTALS, &instance->totals_id);

	/* Links without their map count into nothing. */
	if (r == -ENOENT)
		return pins_remove(&instance->pins);
	if (r < 0)
		return r;
	instance->map_fds[PINNED_TOTALS] = r;
	r = pins_open_map(&instance->pins, PINNED_DETAILS, NULL);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	instance->map_fds[PINNED_DETAILS] = r;
	return 0;
}

static int attach(const struct counters_request *request, int (*method)(void *instance),
		  bool replace_only, struct error *error)
{
	struct error cause = { "" };
	CLEANUP(instance_clear)
	struct instance instance = { .ifindex = request->ifindex,
				     .packet_sizes = request->packet_sizes,
				     .replace_only = replace_only,
				     .map_fds = { -1, -1 },
				     .error = &cause };
	int r = pins_locate(request->bpf_dir, request->id, &instance.pins);

	if (r < 0)
		return error_errno(error, r, "cannot name the counters under %s", request->bpf_dir);
	counters_log_libbpf();
	r = open_maps(&instance);
	if (r < 0)
		return error_errno(error, r, "cannot use %s", instance.pins.folder);

	r = netns_run(request->netns_fd, method, &instance);
	if (r < 0 && !cause.message[0])
		return error_errno(error, r, "cannot enter the link's namespace");
	return r < 0 ? error_set(error, r, "%s", cause.message) : 0;
}

int counters_attach(const struct counters_request *request, struct error *error)
{
	return attach(request, ensure_links, false, error);
}

int counters_attach_clsact(const struct counters_request *request, struct error *error)
{
	return attach(request, ensure_filters, false, error);
}

int counters_update(const struct counters_request *request, struct error *error)
{
	return attach(request, ensure_either, true, error);
}

bool counters_are_current(const char *bpf_dir, const char *id, bool packet_sizes)
{
	struct stamp stamp;
	struct pins pins;

	return pins_locate(bpf_dir, id, &pins) == 0 && pins_read_stamp(&pins, &stamp) == 0 &&
	       stamp.packet_sizes == packet_sizes && stamp.object_hash == own_hash();
}

/* Goes by the nearest directory that exists. */
static int check_file_system(const char *bpf_dir)
{
	struct statfs filesystem;
	char copy[PATH_MAX];
	char *path = copy;

	if (!TEXT_COPY(copy, bpf_dir))
		return -ENAMETOOLONG;
	while (statfs(path, &filesystem) < 0) {
		if (errno != ENOENT || text_equal(path, ".") || text_equal(path, "/"))
			return -errno;
		path = dirname(path);
	}
	return (uint32_t)filesystem.f_type == BPF_FS_MAGIC ? 0 : -EMEDIUMTYPE;
}

int counters_prepare(const char *bpf_dir, struct error *error)
{
	int r = check_file_system(bpf_dir);

	if (r == -EMEDIUMTYPE)
		return error_set(
			error, r,
			"%s is not on a BPF file system; mount one with `mount -t bpf bpf /sys/fs/bpf`, or name another directory with --bpf-dir",
			bpf_dir);
	if (r == 0)
		r = directory_make(bpf_dir, FOLDER_MODE);
	if (r < 0)
		return error_errno(error, r, "cannot make %s", bpf_dir);
	if (access(bpf_dir, W_OK) < 0) {
		r = -errno;
		return error_errno(error, r, "cannot write to %s", bpf_dir);
	}
	/* libbpf reads this from sysfs once and keeps it, which spares counters_read() the file. */
	counters_log_libbpf();
	r = libbpf_num_possible_cpus();
	return r < 0 ? error_errno(error, r, "cannot count the CPUs") : 0;
}

int counters_remove(const char *bpf_dir, const char *id)
{
	struct pins pins;
	const int r = pins_locate(bpf_dir, id, &pins);

	return r < 0 ? r : pins_remove(&pins);
}

int counters_retain(const char *bpf_dir, const struct strv *ids)
{
	CLEANUP(strv_clear) struct strv pinned = { 0 };
	int first = pins_list(bpf_dir, &pinned);

	for (size_t i = 0; i < pinned.count; i++) {
		const char *id = pinned.items[i];
		const int r = strv_contains(ids, id) ? 0 : counters_remove(bpf_dir, id);

		if (first == 0)
			first = r;
	}
	return first;
}
