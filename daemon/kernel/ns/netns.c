/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ns/netns.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <mntent.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"

#define LINK_TABLE_MAX (16U * 1024 * 1024)

struct visit {
	int netns_fd;
	int (*function)(void *userdata);
	void *userdata;
	int result;
};

static void *visit_thread(void *userdata)
{
	struct visit *visit = userdata;

	if (setns(visit->netns_fd, CLONE_NEWNET) < 0)
		visit->result = -errno;
	else
		visit->result = visit->function(visit->userdata);
	return NULL;
}

static int visit_in_place(const struct visit *visit)
{
	CLEANUP(fd_close) int original_fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	int r;

	if (original_fd < 0 || setns(visit->netns_fd, CLONE_NEWNET) < 0)
		return -errno;
	r = visit->function(visit->userdata);
	/* A worker that stayed would take a pod's links for the host's. A restart loses nothing. */
	if (setns(original_fd, CLONE_NEWNET) < 0)
		abort();
	return r;
}

int netns_run(int netns_fd, int (*function)(void *userdata), void *userdata)
{
	struct visit visit = { .netns_fd = netns_fd, .function = function, .userdata = userdata };
	pthread_t thread;
	int r;

	if (netns_fd < 0)
		return function(userdata);
	/* The first thread's namespace is the one that /proc/self and other processes see. */
	if (gettid() != getpid())
		return visit_in_place(&visit);
	r = pthread_create(&thread, NULL, visit_thread, &visit);
	if (r != 0)
		return -r;
	pthread_join(thread, NULL);
	return visit.result;
}

int netns_inode(const char *path, uint64_t *ret)
{
	struct statfs filesystem;
	struct stat status;

	if (statfs(path, &filesystem) < 0 || stat(path, &status) < 0)
		return -errno;
	if (filesystem.f_type != NSFS_MAGIC)
		return -EMEDIUMTYPE;
	*ret = status.st_ino;
	return 0;
}

/* Looks before it opens, since opening a FIFO or a device node can block or act. */
static int open_path(const char *path)
{
	CLEANUP(fd_close) int fd = -1;
	uint64_t inode;
	const int r = netns_inode(path, &inode);

	if (r < 0)
		return r;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return -errno;
	return ioctl(fd, NS_GET_NSTYPE) == CLONE_NEWNET ? TAKE_FD(fd) : -EMEDIUMTYPE;
}

static int identify(void *userdata)
{
	CLEANUP(fd_close) int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct netns *netns = userdata;
	socklen_t size = sizeof(netns->cookie);
	struct stat status;

	if (probe < 0 || getsockopt(probe, SOL_SOCKET, SO_NETNS_COOKIE, &netns->cookie, &size) < 0)
		return -errno;
	netns->fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	if (netns->fd < 0 || fstat(netns->fd, &status) < 0)
		return -errno;
	netns->inode = status.st_ino;
	return 0;
}

int netns_open(const char *path, struct netns *ret)
{
	CLEANUP(fd_close) int fd = open_path(path);
	struct netns netns = NETNS_NONE;
	const int r = fd < 0 ? fd : netns_run(fd, identify, &netns);

	if (r < 0)
		netns_close(&netns);
	else
		*ret = netns;
	return r;
}

int netns_cookie(int netns_fd, uint64_t *ret)
{
	CLEANUP(netns_close) struct netns netns = NETNS_NONE;
	const int r = netns_run(netns_fd, identify, &netns);

	*ret = netns.cookie;
	return r;
}

static int read_link_names(void *userdata)
{
	CLEANUP(buffer_clear) struct buffer table = { 0 };
	int r = file_read("/proc/thread-self/net/dev", LINK_TABLE_MAX, &table);
	char *rest = table.data, *line;

	while (r == 0 && (line = strsep(&rest, "\n"))) {
		char *colon = strchr(line, ':');

		if (colon) {
			*colon = '\0';
			r = strv_add(userdata, line + strspn(line, " "));
		}
	}
	return r;
}

int netns_link_names(const struct netns *netns, struct strv *names)
{
	return netns_run(netns->fd, read_link_names, names);
}

void netns_close(struct netns *netns)
{
	fd_close(&netns->fd);
}

static int list_candidates(struct strv *paths)
{
	CLEANUP(strv_clear) struct strv processes = { 0 };
	int r = directory_list("/proc", &processes);
	char strings[2 * PATH_MAX];
	struct mntent mount;
	FILE *mounts;

	for (size_t i = 0; r == 0 && i < processes.count; i++)
		if (isdigit((unsigned char)processes.items[i][0])) {
			TEXT_FORMAT(strings, "/proc/%s/ns/net", processes.items[i]);
			r = strv_add(paths, strings);
		}
	mounts = setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return -errno;
	while (r == 0 && getmntent_r(mounts, &mount, strings, sizeof(strings)))
		if (text_equal(mount.mnt_type, "nsfs"))
			r = strv_add(paths, mount.mnt_dir);
	endmntent(mounts);
	return r;
}

int netns_each_visible(int (*function)(int netns_fd, void *userdata), void *userdata)
{
	CLEANUP(strv_clear) struct strv paths = { 0 };
	CLEANUP(pointer_free) uint64_t *seen = NULL;
	int r = list_candidates(&paths);
	size_t seen_count = 0;

	for (size_t i = 0; r == 0 && i < paths.count; i++) {
		CLEANUP(fd_close) int fd = -1;
		uint64_t inode = 0;
		size_t k = 0;

		if (netns_inode(paths.items[i], &inode) < 0)
			continue;
		while (k < seen_count && seen[k] != inode)
			k++;
		fd = k == seen_count ? open_path(paths.items[i]) : -1;
		if (fd < 0)
			continue;
		r = ARRAY_APPEND(seen, seen_count, inode) ?: function(fd, userdata);
	}
	return r;
}

struct search {
	uint64_t cookie;
	struct netns found;
};

static int compare_cookie(int netns_fd, void *userdata)
{
	struct search *search = userdata;
	const int r = netns_run(netns_fd, identify, &search->found);

	if (r == 0 && search->found.cookie == search->cookie)
		return 1;
	netns_close(&search->found);
	return r;
}

int netns_find(uint64_t cookie, struct netns *ret)
{
	struct search search = { .cookie = cookie, .found = NETNS_NONE };
	const int r = netns_each_visible(compare_cookie, &search);

	if (r <= 0)
		return r < 0 ? r : -ESRCH;
	*ret = search.found;
	return 0;
}
