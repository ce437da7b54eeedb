/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

/* All that uses libudev. Its objects stay on the thread that made them. */

/* Whether udevd, or the socket that starts it, is in this network namespace, with its database in
 * sight. */
bool udevd_serves_host(void);
/* Whether udevd has finished with the link, under this name. */
bool udevd_has_finished(int ifindex, const char *name);

/* Device events from both the kernel and udevd, whenever that runs. Nothing here blocks. */
struct udevd_listener;

int udevd_listener_new(struct udevd_listener **ret);
void udevd_listener_free(struct udevd_listener **listener);
int udevd_listener_fd(const struct udevd_listener *listener);
/* Reads one event: 1 if it is about a link or a PCI function, else 0. -EAGAIN: there is none.
 * -ENOBUFS: some were lost. A link without hardware counts only `with_virtual`. */
int udevd_listener_read(struct udevd_listener *listener, bool with_virtual);
