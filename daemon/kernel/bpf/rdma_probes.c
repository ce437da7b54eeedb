/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/rdma_probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "kernel/bpf/counters_log.h"
#include "kernel/bpf/object_hash.h"
#include "kernel/bpf/pinned_map.h"
#include "rdma.skel.h"

/* It has the maps `counts` and `calls`, and a link PROGRAM-BUILD for each hook. */
#define FOLDER "%s/rdma"
#define FOLDER_MODE 0700
#define PROGRAM_PREFIX "vfplug_"
#define METHOD "ib_uverbs_handler_UVERBS_METHOD_"

static const struct {
	const char *subject;
	const char *module;
} probes[RDMA_PROBE_COUNT] = {
	[RDMA_PROBE_REGISTRATIONS] = { "memory registrations", "ib_uverbs" },
	[RDMA_PROBE_MEMLOCK] = { "refusals by the memlock limit", "ib_uverbs" },
	[RDMA_PROBE_RDMA_MAX] = { "refusals by rdma.max", "ib_core" },
	[RDMA_PROBE_OBJECT_EVENTS] = { "events of RDMA queues", "ib_uverbs" },
	[RDMA_PROBE_DEVICE_EVENTS] = { "events of RDMA ports", "ib_core" },
	[RDMA_PROBE_CONNECTIONS] = { "failures of RDMA connections", "rdma_cm" },
};

/* They are pinned in this order, and a probe's last hook is never optional. So its pin says that
 * the probe is whole. */
static const struct hook {
	enum rdma_probe probe;
	const char *program;
	const char *target;
	const char *other_name; /* of the target, in other kernels */
	bool optional; /* a kernel without the target has no such way to do the thing */
} hooks[] = {
	{ RDMA_PROBE_REGISTRATIONS, "vfplug_mr2_in", METHOD "REG_MR", .optional = true },
	{ RDMA_PROBE_REGISTRATIONS, "vfplug_mr2_out", METHOD "REG_MR", .optional = true },
	{ RDMA_PROBE_REGISTRATIONS, "vfplug_dma_in", METHOD "REG_DMABUF_MR", .optional = true },
	{ RDMA_PROBE_REGISTRATIONS, "vfplug_dma_out", METHOD "REG_DMABUF_MR", .optional = true },
	{ RDMA_PROBE_REGISTRATIONS, "vfplug_mr_in", .target = "ib_uverbs_reg_mr" },
	{ RDMA_PROBE_REGISTRATIONS, "vfplug_mr_out", .target = "ib_uverbs_reg_mr" },
	{ RDMA_PROBE_MEMLOCK, "vfplug_memlock", "__ib_umem_get_va", .other_name = "ib_umem_get" },
	{ RDMA_PROBE_RDMA_MAX, "vfplug_rdma_max", .target = "ib_rdmacg_try_charge" },
	/* They all end in ib_uverbs_async_handler(), but compilers call a clone of that. */
	{ RDMA_PROBE_OBJECT_EVENTS, "vfplug_qp", .target = "ib_uverbs_qp_event_handler" },
	{ RDMA_PROBE_OBJECT_EVENTS, "vfplug_cq", .target = "ib_uverbs_cq_event_handler" },
	{ RDMA_PROBE_OBJECT_EVENTS, "vfplug_srq", .target = "ib_uverbs_srq_event_handler" },
	{ RDMA_PROBE_OBJECT_EVENTS, "vfplug_wq", .target = "ib_uverbs_wq_event_handler" },
	{ RDMA_PROBE_DEVICE_EVENTS, "vfplug_port", .target = "ib_dispatch_event" },
	{ RDMA_PROBE_CONNECTIONS, "vfplug_cm", .target = "cm_event_handler" },
	{ RDMA_PROBE_CONNECTIONS, "vfplug_cm_addr", .target = "rdma_resolve_addr" },
	{ RDMA_PROBE_CONNECTIONS, "vfplug_cm_route", .target = "rdma_resolve_route" },
};

#define FOR_EACH_HOOK(each, set)                                                              \
	for (const struct hook *(each) = hooks; (each) < hooks + ARRAY_SIZE(hooks); (each)++) \
		if ((set)&1U << (each)->probe)

struct loader {
	char folder[PATH_MAX]; /* empty: nothing is pinned */
	uint64_t build;
	struct rdma_probes *result;
};

struct pin_name {
	char text[64];
};

const char *rdma_probe_subject(enum rdma_probe probe)
{
	return probes[probe].subject;
}

uint64_t rdma_probe_module(enum rdma_probe probe)
{
	char path[64], state[16];
	struct stat status;

	TEXT_FORMAT(path, "/sys/module/%s/initstate", probes[probe].module);
	if (stat(path, &status) < 0 || file_read_value(state, sizeof(state), "%s", path) < 0)
		return 0;
	return text_equal(state, "live") ? status.st_ino : 0;
}

static struct pin_name pin_name_of(const struct loader *loader, const struct hook *hook)
{
	struct pin_name name;

	TEXT_FORMAT(name.text, "%s-%016" PRIx64, hook->program, loader->build);
	return name;
}

static unsigned pinned_probes(const struct loader *loader)
{
	unsigned whole = 0;

	FOR_EACH_HOOK(hook, RDMA_PROBES_ALL) {
		whole &= ~(1U << hook->probe);
		if (file_exists("%s/%s", loader->folder, pin_name_of(loader, hook).text))
			whole |= 1U << hook->probe;
	}
	return whole;
}

/* Those of other builds, and of probes that are not whole. */
static void remove_other_links(const struct loader *loader)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];

	if (directory_list(loader->folder, &names) < 0)
		return;
	FOR_EACH_HOOK(hook, loader->result->attached)
		strv_remove(&names, pin_name_of(loader, hook).text);
	for (size_t i = 0; i < names.count; i++)
		if (text_after(names.items[i], PROGRAM_PREFIX) &&
		    TEXT_FORMAT(path, "%s/%s", loader->folder, names.items[i]))
			file_remove(path);
}

static void skeleton_free(struct rdma_bpf **skeleton)
{
	if (*skeleton)
		rdma_bpf__destroy(TAKE_PTR(*skeleton));
}

static struct bpf_program *program_of(const struct rdma_bpf *skeleton, const struct hook *hook)
{
	return bpf_object__find_program_by_name(skeleton->obj, hook->program);
}

/* libbpf then takes the pinned map, or pins the new one. */
static int set_pin_path(const struct loader *loader, struct bpf_map *map)
{
	char path[PATH_MAX];

	return TEXT_FORMAT(path, "%s/%s", loader->folder, bpf_map__name(map))
		       ? bpf_map__set_pin_path(map, path)
		       : -ENAMETOOLONG;
}

/* libbpf goes through all of the kernel's types again for each module that it searches, which takes
 * seconds. From version 1.5 it can be told where to look. */
static int set_target(struct bpf_program *program, const char *module, const char *target)
{
	const char *const places[] = { module, "ib_core", "vmlinux" };
	char name[128];
	int r = -ESRCH;

	if (libbpf_major_version() == 1 && libbpf_minor_version() < 5)
		return bpf_program__set_attach_target(program, 0, target);
	for (size_t i = 0; r == -ESRCH && i < ARRAY_SIZE(places); i++) {
		TEXT_FORMAT(name, "%s:%s", places[i], target);
		r = bpf_program__set_attach_target(program, 0, name);
	}
	return r;
}

/* Looks each target up in the BTF of the kernel and its modules. Returns the probes that have all
 * of theirs, whose programs alone will be loaded. */
static unsigned find_targets(const struct loader *loader, const struct rdma_bpf *skeleton,
			     unsigned set)
{
	FOR_EACH_HOOK(hook, set) {
		struct bpf_program *program = program_of(skeleton, hook);
		struct error *reason = &loader->result->reasons[hook->probe];
		const char *module = probes[hook->probe].module;
		int r = set_target(program, module, hook->target);

		if (r == -ESRCH && hook->other_name)
			r = set_target(program, module, hook->other_name);
		bpf_program__set_autoload(program, r == 0);
		if (r == 0 || (r == -ESRCH && hook->optional))
			continue;
		set &= ~(1U << hook->probe);
		if (r != -ESRCH)
			error_errno(reason, r, "cannot read the kernel's BTF");
		else if (loader->result->modules[hook->probe] &&
			 !file_exists("/sys/kernel/btf/%s", module))
			error_set(reason, r, "the module %s has no BTF", module);
		else
			error_set(reason, r, "the kernel has no hook %s", hook->target);
	}
	FOR_EACH_HOOK(hook, ~set)
		bpf_program__set_autoload(program_of(skeleton, hook), false);
	return set;
}

static int attach_hook(const struct loader *loader, const struct hook *hook, int program_fd)
{
	CLEANUP(fd_close) int link_fd = bpf_raw_tracepoint_open(NULL, program_fd);
	char path[PATH_MAX];

	if (link_fd < 0 || !loader->folder[0])
		return link_fd < 0 ? link_fd : 0;
	if (!TEXT_FORMAT(path, "%s/%s", loader->folder, pin_name_of(loader, hook).text))
		return -ENAMETOOLONG;
	/* A process that died here may have left it. */
	return file_remove(path) ?: bpf_obj_pin(link_fd, path);
}

static int open_skeleton(const struct loader *loader, struct rdma_bpf **ret)
{
	CLEANUP(skeleton_free) struct rdma_bpf *skeleton = rdma_bpf__open();
	int r = 0;

	if (!skeleton)
		return -errno;
	skeleton->rodata->page_size = (uint64_t)sysconf(_SC_PAGESIZE);
	if (loader->folder[0])
		r = directory_make(loader->folder, FOLDER_MODE)
			    ?: set_pin_path(loader, skeleton->maps.counts)
			    ?: set_pin_path(loader, skeleton->maps.calls);
	if (r == 0)
		*ret = TAKE_PTR(skeleton);
	return r;
}

/* Returns the probes that could not be loaded together, though they have their targets. */
static unsigned attach_together(const struct loader *loader, unsigned set)
{
	CLEANUP(skeleton_free) struct rdma_bpf *skeleton = NULL;
	struct rdma_probes *result = loader->result;
	int r = open_skeleton(loader, &skeleton);

	if (r == 0) {
		set = find_targets(loader, skeleton, set);
		r = set ? rdma_bpf__load(skeleton) : 0;
	}
	FOR_EACH_HOOK(hook, set) {
		struct error *reason = &result->reasons[hook->probe];
		int attached = 0;

		if (r < 0)
			error_errno(reason, r, "cannot load the eBPF programs");
		else if (bpf_program__autoload(program_of(skeleton, hook)))
			attached = attach_hook(loader, hook,
					       bpf_program__fd(program_of(skeleton, hook)));
		if (attached < 0) {
			error_errno(reason, attached, "cannot attach to %s", hook->target);
			set &= ~(1U << hook->probe);
		}
	}
	if (r < 0)
		return set;
	result->attached |= set;
	return 0;
}

/* Counts of another layout cannot go on, and neither can programs whose counts are gone. */
static void take_over(struct loader *loader, const char *bpf_dir)
{
	CLEANUP(fd_close) int fd = rdma_accounts_open(bpf_dir);
	size_t size;
	const void *bytes = rdma_bpf__elf_bytes(&size);

	TEXT_FORMAT(loader->folder, FOLDER, bpf_dir);
	loader->build = object_hash(bytes, size);
	if (fd == -ENOENT)
		rdma_probes_remove(bpf_dir);
	loader->result->attached = pinned_probes(loader);
}

void rdma_probes_attach(const char *bpf_dir, struct rdma_probes *ret)
{
	struct loader loader = { .result = ret };
	unsigned failed = 0;

	*ret = (struct rdma_probes){ 0 };
	for (enum rdma_probe probe = 0; probe < RDMA_PROBE_COUNT; probe++)
		ret->modules[probe] = rdma_probe_module(probe);
	counters_log_libbpf();
	if (bpf_dir)
		take_over(&loader, bpf_dir);
	if (ret->attached != RDMA_PROBES_ALL)
		failed = attach_together(&loader, RDMA_PROBES_ALL & ~ret->attached);
	/* One program that the kernel refuses must not take the others with it. */
	for (enum rdma_probe probe = 0; probe < RDMA_PROBE_COUNT; probe++)
		if (failed & 1U << probe && failed != 1U << probe)
			attach_together(&loader, 1U << probe);
	if (bpf_dir)
		remove_other_links(&loader);
	/* libbpf has had the BTF of the kernel and of every module in memory. */
	malloc_trim(0);
}

int rdma_probes_remove(const char *bpf_dir)
{
	char folder[PATH_MAX];

	return TEXT_FORMAT(folder, FOLDER, bpf_dir) ? directory_remove(folder) : -ENAMETOOLONG;
}

int rdma_accounts_open(const char *bpf_dir)
{
	static const struct map_layout layout = { BPF_MAP_TYPE_HASH, sizeof(struct rdma_account),
						  sizeof(struct rdma_counts), RDMA_ACCOUNTS_MAX };
	char path[PATH_MAX];

	if (!TEXT_FORMAT(path, FOLDER "/counts", bpf_dir))
		return -ENAMETOOLONG;
	return pinned_map_open(path, &layout, NULL);
}

int rdma_account_add(int fd, const struct rdma_account *account)
{
	const int r = bpf_map_update_elem(fd, account, &(struct rdma_counts){ 0 }, BPF_NOEXIST);

	return r == -EEXIST ? 0 : r;
}

int rdma_account_remove(int fd, const struct rdma_account *account)
{
	const int r = bpf_map_delete_elem(fd, account);

	return r == -ENOENT ? 0 : r;
}

int rdma_account_read(int fd, const struct rdma_account *account, struct rdma_counts *ret)
{
	return bpf_map_lookup_elem(fd, account, ret);
}

bool rdma_account_next(int fd, const struct rdma_account *account, struct rdma_account *ret)
{
	return bpf_map_get_next_key(fd, account, ret) == 0;
}
