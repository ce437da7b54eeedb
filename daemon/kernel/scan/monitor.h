/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

/* A source of hints that the host's devices may have changed. Nothing here blocks. */
struct monitor;
struct link;

/* Says which events count. With one, udev's events about virtual links do not, since rtnetlink
 * tells of those too. */
struct monitor_filter {
	bool (*link)(const struct link *link, void *userdata); /* new, changed or deleted */
	bool (*addresses)(int ifindex, void *userdata);
	bool (*namespace_id)(void *userdata);
	void *userdata;
};

enum monitor_kind {
	MONITOR_UDEV, /* net and pci events: udev's where it runs, and the kernel's */
	MONITOR_RTNETLINK, /* links, addresses, namespace ids */
};

int monitor_new(enum monitor_kind kind, struct monitor **ret);
void monitor_free(struct monitor **monitor);
/* To poll for reading. */
int monitor_fd(const struct monitor *monitor);
/* Reads a bounded amount of what is queued. True if a new scan could differ, which includes
 * that events were lost. The filter may be NULL. */
bool monitor_drain(struct monitor *monitor, const struct monitor_filter *filter);
