/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct error;
struct nlmsghdr;

/* Asks devlink whether the PF's embedded switch is in switchdev mode. A PF that has no such switch
 * is not. This waits for a driver that is busy with the PF. */
int switchdev_read(const char *pf_address, bool *ret, struct error *error);

/* Whether a reply to DEVLINK_CMD_ESWITCH_GET says so. */
bool switchdev_in_reply(struct nlmsghdr *message);
