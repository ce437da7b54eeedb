/* SPDX-License-Identifier: Apache-2.0 */
#include "base/listen.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/text.h"

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

int listen_unix(const char *path, mode_t mode, gid_t group)
{
	CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (fd < 0)
		return -errno;
	if (!TEXT_COPY(address.sun_path, path))
		return -ENAMETOOLONG;
	unlink(path);
	/* Nobody can connect before listen(), so the mode is in place by then. */
	if (bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chown(path, (uid_t)-1, group) < 0 || chmod(path, mode) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;
	return TAKE_FD(fd);
}

bool listen_unix_is_dead(const char *path)
{
	CLEANUP(fd_close) int node = open(path, O_PATH | O_CLOEXEC);
	CLEANUP(fd_close) int fd = -1;
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (node < 0)
		return errno != EACCES;
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	TEXT_FORMAT(address.sun_path, "/proc/self/fd/%d", node);
	/* A stream socket that is there refuses this with EPROTOTYPE, and no connection is made. */
	return fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 &&
	       errno == ECONNREFUSED;
}

static int bind_tcp(const struct addrinfo *info)
{
	CLEANUP(fd_close) int fd = socket(info->ai_family, SOCKET_TYPE, 0);
	const int on = 1;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on)) < 0 ||
	    (info->ai_family == AF_INET6 &&
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on)) < 0) ||
	    bind(fd, info->ai_addr, info->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;
	return TAKE_FD(fd);
}

int listen_tcp(const char *address)
{
	const struct addrinfo hints = {
		.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV | AI_PASSIVE,
		.ai_socktype = SOCK_STREAM,
	};
	const char *colon = strrchr(address, ':');
	const int bracket = address[0] == '[';
	struct addrinfo *info;
	char host[128];
	int r;

	if (!colon ||
	    !TEXT_FORMAT(host, "%.*s", (int)(colon - address) - 2 * bracket, address + bracket) ||
	    getaddrinfo(host, colon + 1, &hints, &info) != 0)
		return -EINVAL;
	r = bind_tcp(info);
	freeaddrinfo(info);
	return r;
}
