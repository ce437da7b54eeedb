/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/scratch.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/link/link.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"

#define RELEASE_USEC (3 * USEC_PER_SEC)

static int make_here(void *userdata)
{
	static const struct {
		const char *key;
		const char *value;
	} quiet[] = {
		{ "accept_ra", "0" },  { "autoconf", "0" },	 { "router_solicitations", "0" },
		{ "forwarding", "0" }, { "addr_gen_mode", "1" },
	};
	int *fd = userdata;

	if (unshare(CLONE_NEWNET) < 0)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(quiet); i++) {
		const int r = file_write_value(quiet[i].value, "/proc/sys/net/ipv6/conf/default/%s",
					       quiet[i].key);

		if (r < 0 && r != -ENOENT)
			return r;
	}
	*fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	return *fd < 0 ? -errno : 0;
}

static void bring_link_home(const struct scratch *scratch, int host_fd)
{
	const uint64_t deadline_usec = clock_now_usec() + RELEASE_USEC;
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	CLEANUP(link_clear) struct link link = { 0 };

	if (netlink_open(-1, NETLINK_ROUTE, &netlink) < 0)
		return;
	do {
		link_clear(&link);
		if (link_get_by_name(netlink, scratch->link_name, &link, NULL) < 0)
			return;
	} while (clock_pause_before(deadline_usec));
	link_move(netlink, link.ifindex, host_fd, scratch->link_name, NULL);
}

static void stay(const struct scratch *scratch, int parent_fd, int host_fd)
{
	char byte;

	/* Away from the terminal's signals, and from whoever reads the parent's output. */
	setsid();
	signal(SIGTERM, SIG_IGN);
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	if (setns(scratch->fd, CLONE_NEWNET) < 0)
		return;
	while (read(parent_fd, &byte, 1) < 0 && errno == EINTR)
		continue;
	bring_link_home(scratch, host_fd);
}

static int start_child(struct scratch *scratch, int host_fd)
{
	int ends[2], r;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	scratch->child_fd = ends[0];
	scratch->child = fork();
	if (scratch->child == 0) {
		close(ends[0]);
		stay(scratch, ends[1], host_fd);
		_exit(0);
	}
	r = scratch->child < 0 ? -errno : 0;
	close(ends[1]);
	return r;
}

int scratch_open(struct scratch *scratch, char letter, struct error *error)
{
	CLEANUP(fd_close) int host_fd = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	int r = host_fd < 0 ? -errno : netns_run(host_fd, make_here, &scratch->fd);

	TEXT_FORMAT(scratch->name, "selftest-%d-%c", getpid(), letter);
	TEXT_FORMAT(scratch->link_name, "test%d%c", getpid(), letter);
	if (r == 0)
		r = start_child(scratch, host_fd);
	if (r == 0)
		r = netlink_open(scratch->fd, NETLINK_ROUTE, &scratch->netlink);
	return r < 0 ? error_errno(error, r, "cannot make a scratch network namespace") : 0;
}

void scratch_dismiss(const struct scratch *scratch)
{
	/* A later child has this end too. */
	if (scratch->child_fd >= 0)
		shutdown(scratch->child_fd, SHUT_RDWR);
}

void scratch_close(struct scratch *scratch)
{
	scratch_dismiss(scratch);
	while (scratch->child > 0 && waitpid(scratch->child, NULL, 0) < 0 && errno == EINTR)
		continue;
	netlink_free(&scratch->netlink);
	fd_close(&scratch->child_fd);
	fd_close(&scratch->fd);
	scratch->child = 0;
}
