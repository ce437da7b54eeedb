/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

/* A source of hints that the host's devices may have changed. Nothing here blocks. */
struct monitor;

enum monitor_kind {
	MONITOR_UDEV, /* net and pci events: udev's where it runs, and the kernel's */
	MONITOR_RTNETLINK, /* links, addresses, namespace ids */
};

int monitor_new(enum monitor_kind kind, struct monitor **ret);
void monitor_free(struct monitor **monitor);
/* To poll for reading. */
int monitor_fd(const struct monitor *monitor);
/* Reads a bounded amount of what is queued. True if a new scan could differ, which includes
 * that events were lost. An address counts only if `matters`, which may be NULL, accepts its link.
 */
bool monitor_drain(struct monitor *monitor, bool (*matters)(int ifindex, void *userdata),
		   void *userdata);
