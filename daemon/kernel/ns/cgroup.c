/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ns/cgroup.h"

#include <limits.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define MEMBERSHIP_MAX 65536U

/* A path below the hierarchy's mount, which starts with '/'. */
struct cgroup {
	char path[PATH_MAX];
};

static int read_cgroup(const char *proc, const char *process, struct cgroup *ret)
{
	CLEANUP(buffer_clear) struct buffer lines = { 0 };
	char path[PATH_MAX], *rest, *line;
	int r;

	TEXT_FORMAT(path, "%s/%s/cgroup", proc, process);
	r = file_read(path, MEMBERSHIP_MAX, &lines);
	if (r < 0)
		return r == -ENOENT ? -ESRCH : r;
	for (rest = lines.data; (line = strsep(&rest, "\n"));)
		if (text_after(line, "0::/"))
			return TEXT_COPY(ret->path, text_after(line, "0::")) ? 0 : -ENAMETOOLONG;
	return -ENODATA;
}

static bool contains(const char *outer, const char *inner)
{
	const char *rest = text_after(inner, outer);

	return rest && (!rest[0] || rest[0] == '/');
}

static int find_target(const char *proc, pid_t pid, struct cgroup *ret, struct error *error)
{
	struct cgroup own;
	char process[16];
	int r;

	TEXT_FORMAT(process, "%d", pid);
	r = read_cgroup(proc, process, ret);
	if (r == 0)
		r = read_cgroup(proc, "self", &own);
	if (r != 0)
		return error_errno(error, r, "cannot find the cgroup of process %d", pid);
	if (contains("/..", ret->path))
		return error_set(error, -EXDEV,
				 "process %d is outside the daemon's cgroup namespace", pid);
	if (text_equal(ret->path, "/") || contains(ret->path, own.path))
		return error_set(
			error, -EPERM,
			"process %d has no cgroup of its own: a limit on %s would hit the host",
			pid, ret->path);
	return 0;
}

/* `length` bytes of the path name the cgroup whose file is read. */
static bool lists_rdma(const char *mount, const char *path, int length, const char *file)
{
	char list[256], *rest = list, *word;

	if (file_read_value(list, sizeof(list), "%s%.*s/%s", mount, length, path, file) < 0)
		return false;
	while ((word = strsep(&rest, " ")))
		if (text_equal(word, "rdma"))
			return true;
	return false;
}

/* systemd does not know this controller, so it neither turns it on nor off again. */
static int enable_down_to(const char *mount, const char *path, struct error *error)
{
	for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
		const int length = (int)(slash - path);
		int r;

		if (lists_rdma(mount, path, length, "cgroup.subtree_control"))
			continue;
		r = file_write_value("+rdma", "%s%.*s/cgroup.subtree_control", mount, length, path);
		if (r < 0)
			return error_errno(error, r, "cannot turn the rdma controller on in %s%.*s",
					   mount, length, path);
	}
	return 0;
}

struct limit_text {
	char text[16];
};

/* The kernel counts in an int. */
static struct limit_text limit_text(uint32_t limit)
{
	struct limit_text result = { "max" };

	if (limit > 0 && limit < INT32_MAX)
		TEXT_FORMAT(result.text, "%u", limit);
	return result;
}

static void warn_of_stale_limits(const char *mount, const char *path)
{
	static atomic_flag warned = ATOMIC_FLAG_INIT;

	if (!file_exists("%s%s/rdma.peak", mount, path) && !atomic_flag_test_and_set(&warned))
		log_warning("a pool has hcaHandles or hcaObjects, and " CGROUP_STALE_LIMIT_RISK
			    "; " CGROUP_STALE_LIMIT_ADVICE);
}

int cgroup_limit_rdma_under(const char *proc, const char *mount, pid_t pid, const char *device,
			    uint32_t hca_handles, uint32_t hca_objects, struct error *error)
{
	struct cgroup target;
	char line[160];
	int r;

	if (!device[0] || strpbrk(device, " \t\n") ||
	    !TEXT_FORMAT(line, "%s hca_handle=%s hca_object=%s", device,
			 limit_text(hca_handles).text, limit_text(hca_objects).text))
		return error_set(error, -EINVAL, "rdma.max cannot name the device \"%s\"", device);
	if (!file_exists("%s/cgroup.controllers", mount))
		return error_set(
			error, -EOPNOTSUPP,
			"RDMA limits need cgroup v2 on %s: boot with systemd.unified_cgroup_hierarchy=1",
			mount);
	if (!lists_rdma(mount, "", 0, "cgroup.controllers"))
		return error_set(
			error, -EOPNOTSUPP,
			"RDMA limits need the rdma controller, which %s/cgroup.controllers does not list",
			mount);
	r = find_target(proc, pid, &target, error);
	if (r == 0)
		r = enable_down_to(mount, target.path, error);
	if (r < 0)
		return r;
	r = file_write_value(line, "%s%s/rdma.max", mount, target.path);
	if (r < 0)
		return error_errno(error, r, "cannot limit %s in %s%s/rdma.max", device, mount,
				   target.path);
	warn_of_stale_limits(mount, target.path);
	return 0;
}

int cgroup_limit_rdma(pid_t pid, const char *device, uint32_t hca_handles, uint32_t hca_objects,
		      struct error *error)
{
	return cgroup_limit_rdma_under("/proc", "/sys/fs/cgroup", pid, device, hca_handles,
				       hca_objects, error);
}
