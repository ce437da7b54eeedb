/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/ethtool.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/text.h"

#define RENAME_ATTEMPTS 4

/* The ioctl goes by name, and udev may be renaming a link that has just appeared. */
static int run_on_link(int ifindex, void *command)
{
	/* A socket of any family passes SIOCETHTOOL on to the links of its namespace. */
	CLEANUP(fd_close) int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0)
		return -errno;
	for (int attempt = 0; attempt < RENAME_ATTEMPTS; attempt++) {
		struct ifreq request = { .ifr_ifindex = ifindex };

		if (ioctl(fd, SIOCGIFNAME, &request) < 0)
			return -errno;
		request.ifr_data = command;
		if (ioctl(fd, SIOCETHTOOL, &request) >= 0)
			return 0;
		if (errno != ENODEV)
			return -errno;
	}
	return -ENODEV;
}

int link_versions_read(int ifindex, struct link_versions *ret)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	const int r = run_on_link(ifindex, &info);

	if (r < 0)
		return r;
	TEXT_FORMAT(ret->driver, "%.*s", (int)sizeof(info.version), info.version);
	TEXT_FORMAT(ret->firmware, "%.*s", (int)sizeof(info.fw_version), info.fw_version);
	return 0;
}

int link_speed_read(int ifindex, uint32_t *ret_mbps)
{
	struct ethtool_cmd settings = { .cmd = ETHTOOL_GSET };
	const int r = run_on_link(ifindex, &settings);
	uint32_t speed;

	if (r < 0)
		return r;
	speed = (uint32_t)settings.speed_hi << 16 | settings.speed;
	/* Some drivers cut SPEED_UNKNOWN to 16 bits. */
	*ret_mbps = speed == (uint32_t)SPEED_UNKNOWN || speed == UINT16_MAX ? 0 : speed;
	return 0;
}
