/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/counters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/strv.h"
#include "base/text.h"
#include "counters.skel.h"
#include "counters_map.h"
#include "kernel/counters_clsact.h"
#include "kernel/counters_pins.h"
#include "kernel/counters_tcx.h"
#include "kernel/netns.h"

#define FOLDER_MODE 0700

/* One call's view of a device's counters. */
struct instance {
	struct pins pins;
	int ifindex;
	int map_fd; /* -1: there is no map yet */
	uint32_t map_id;
	struct counters_bpf *loaded; /* NULL until a program is needed */
	struct error *error;
};

static void instance_clear(struct instance *instance)
{
	fd_close(&instance->map_fd);
	if (instance->loaded)
		counters_bpf__destroy(TAKE_PTR(instance->loaded));
}

PRINTF(2, 0)
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char *text, *rest, *line;

	/* Its own debug level has a hundred lines for each load. */
	if (level == LIBBPF_DEBUG)
		return 0;
	if (vasprintf(&text, format, arguments) < 0)
		return 0;
	rest = text;
	while ((line = strsep(&rest, "\n")))
		if (line[0])
			log_debug("%s", line);
	free(text);
	return 0;
}

/* Loads the programs around the pinned map, or around a new one, which it pins. */
static int load(struct instance *instance)
{
	struct error *error = instance->error;
	struct bpf_map *map;
	int r = 0;

	instance->loaded = counters_bpf__open();
	if (!instance->loaded)
		return error_errno(error, -errno, "cannot open the eBPF counters");
	map = instance->loaded->maps.vfplug_counters;
	if (instance->map_fd >= 0)
		r = bpf_map__reuse_fd(map, instance->map_fd);
	if (r == 0)
		r = counters_bpf__load(instance->loaded);
	if (r < 0)
		return error_errno(error, r, "cannot load the eBPF counters");
	if (instance->map_fd >= 0)
		return 0;

	r = directory_make(instance->pins.folder, FOLDER_MODE);
	if (r == 0)
		r = bpf_obj_pin(bpf_map__fd(map), instance->pins.map);
	return r < 0 ? error_errno(error, r, "cannot pin %s", instance->pins.map) : 0;
}

/* Returns a borrowed descriptor. */
static int program_for(struct instance *instance, enum tc_side side)
{
	const int r = instance->loaded ? 0 : load(instance);

	if (r < 0)
		return r;
	return bpf_program__fd(side == TC_SIDE_INGRESS ? instance->loaded->progs.vfplug_receive
						       : instance->loaded->progs.vfplug_transmit);
}

static bool has_filter(const struct instance *instance, enum tc_side side)
{
	return instance->map_fd >= 0 &&
	       clsact_counts_into(instance->ifindex, side, instance->map_id);
}

/* A BPF link tells only its ifindex, which every namespace has, so it is the device that is asked.
 * Returns 1 if the pinned link is on it. */
static int has_link(const struct instance *instance, enum tc_side side)
{
	struct tcx_chain chain = { 0 };
	uint32_t link_id = 0;
	int r = tcx_query(instance->ifindex, side, &chain);

	if (r == 0)
		r = pins_link_id(&instance->pins, side, &link_id);
	if (r < 0)
		return r;
	for (uint32_t i = 0; link_id != 0 && i < chain.count; i++)
		if (chain.link_ids[i] == link_id)
			return 1;
	return 0;
}

static int attach_link(struct instance *instance, enum tc_side side)
{
	CLEANUP(fd_close) int link_fd = -1;
	const char *path = instance->pins.links[side];
	struct error *error = instance->error;
	int r = has_link(instance, side), program_fd;

	if (r == -EOPNOTSUPP)
		return error_set(error, r, "this kernel has no tcx");
	if (r != 0)
		return r > 0 ? 0 : error_errno(error, r, "cannot list the link's tcx programs");
	program_fd = program_for(instance, side);
	if (program_fd < 0)
		return program_fd;

	/* The old goes before the new comes, so that no packet counts twice. */
	r = pins_remove_link(&instance->pins, side);
	if (r == 0 && has_filter(instance, side))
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

static int attach_filter(struct instance *instance, enum tc_side side)
{
	int r = pins_remove_link(&instance->pins, side);

	if (r < 0)
		return error_errno(instance->error, r, "cannot remove the old %s counter",
				   tc_side_name(side));
	if (has_filter(instance, side))
		return 0;
	r = program_for(instance, side);
	return r < 0 ? r : clsact_attach(instance->ifindex, side, r, instance->error);
}

static int attach_links(void *instance)
{
	const int r = attach_link(instance, TC_SIDE_INGRESS);

	return r < 0 ? r : attach_link(instance, TC_SIDE_EGRESS);
}

static int attach_filters(void *instance)
{
	const int r = attach_filter(instance, TC_SIDE_INGRESS);

	return r < 0 ? r : attach_filter(instance, TC_SIDE_EGRESS);
}

static int attach(const char *bpf_dir, const char *id, int netns_fd, int ifindex,
		  int (*method)(void *instance), struct error *error)
{
	struct error cause = { "" };
	CLEANUP(instance_clear)
	struct instance instance = { .ifindex = ifindex, .map_fd = -1, .error = &cause };
	int r = pins_locate(bpf_dir, id, &instance.pins);

	if (r < 0)
		return error_errno(error, r, "cannot name the counters under %s", bpf_dir);
	libbpf_set_print(log_libbpf);
	r = pins_open_map(&instance.pins, &instance.map_id);
	if (r >= 0)
		instance.map_fd = r;
	else if (r == -ENOENT)
		r = pins_remove(&instance.pins); /* links without their map count into nothing */
	if (r < 0)
		return error_errno(error, r, "cannot use %s", instance.pins.folder);

	r = netns_run(netns_fd, method, &instance);
	if (r < 0 && !cause.message[0])
		return error_errno(error, r, "cannot enter the link's namespace");
	return r < 0 ? error_set(error, r, "%s", cause.message) : 0;
}

int counters_attach(const char *bpf_dir, const char *id, int netns_fd, int ifindex,
		    struct error *error)
{
	return attach(bpf_dir, id, netns_fd, ifindex, attach_links, error);
}

int counters_attach_clsact(const char *bpf_dir, const char *id, int netns_fd, int ifindex,
			   struct error *error)
{
	return attach(bpf_dir, id, netns_fd, ifindex, attach_filters, error);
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
	libbpf_set_print(log_libbpf);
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

int counters_open(const char *bpf_dir, const char *id)
{
	struct pins pins;
	const int r = pins_locate(bpf_dir, id, &pins);

	return r < 0 ? r : pins_open_map(&pins, NULL);
}

int counters_read(int fd, struct traffic *ret)
{
	CLEANUP(pointer_free) struct counters_value *values = NULL;
	const int cpus = libbpf_num_possible_cpus();
	struct traffic total = { 0 };
	const uint32_t key = 0;
	int r;

	if (cpus < 0)
		return cpus;
	values = calloc(cpus, sizeof(*values));
	r = values ? bpf_map_lookup_elem(fd, &key, values) : -ENOMEM;
	if (r < 0)
		return r;
	for (int i = 0; i < cpus; i++) {
		total.receive_bytes += values[i].receive.bytes;
		total.receive_packets += values[i].receive.packets;
		total.transmit_bytes += values[i].transmit.bytes;
		total.transmit_packets += values[i].transmit.packets;
	}
	*ret = total;
	return 0;
}
