/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/view.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/connection.h"
#include "base/text.h"
#include "vfplug.h"

int view_open(const char *runtime_dir)
{
	CLEANUP(fd_close) int fd = -1;
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/" VFPLUG_CONTROL_SOCKET, runtime_dir);
	fd = connect_unix(path);
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return -1;
	TEXT_FORMAT(path, "/proc/%d/root", peer.pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* A link such as /var/run must not lead back to our own root. */
static int open_below(int root_fd, const char *path)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

bool view_lacks(int root_fd, const char *path)
{
	CLEANUP(fd_close) int fd = open_below(root_fd, path);

	return fd < 0 && (errno == ENOENT || errno == ENOTDIR);
}

bool view_is_read_only(int root_fd, const char *path)
{
	CLEANUP(fd_close) int fd = -1;
	struct statvfs status;
	char nearest[PATH_MAX];

	TEXT_FORMAT(nearest, "./%s", path);
	while (view_lacks(root_fd, nearest) && strchr(nearest, '/'))
		*strrchr(nearest, '/') = '\0';
	fd = open_below(root_fd, nearest);
	return fd >= 0 && fstatvfs(fd, &status) == 0 && (status.f_flag & ST_RDONLY);
}
