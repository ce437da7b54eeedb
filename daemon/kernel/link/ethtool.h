/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

/* What ethtool's ioctl tells about a link of the host. */

/* It is 0 if the driver does not know, as without a carrier. */
int link_speed_read(int ifindex, uint32_t *ret_mbps);

/* As the driver words them. Either may be empty. */
struct link_versions {
	char driver[32];
	char firmware[32];
};

int link_versions_read(int ifindex, struct link_versions *ret);
