/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

struct lease;

/* Follows the core from outside it. Any callback may be NULL, and none may change the core. */
struct observer {
	/* The device is in its workload, or is back there after it was lost. */
	void (*attached)(void *userdata, const struct lease *lease);
	/* The lease is about to be freed. Its attach had begun, but need not have succeeded. */
	void (*released)(void *userdata, const struct lease *lease);
	/* The reconciler has been through every device. Anything may have changed, such as which
	 * devices are in a pool. This comes every five seconds at least. */
	void (*reconciled)(void *userdata);
	/* There is a new config, and a pass of the reconciler follows. */
	void (*reconfigured)(void *userdata);
	/* The daemon is not ready while this is false. */
	bool (*is_settled)(void *userdata);
	/* The lease's workload is not ready while this is true, until its attachTimeout. */
	bool (*is_preparing)(void *userdata, const struct lease *lease);
	void *userdata;
	LIST_ENTRY(observer) link;
};

LIST_HEAD(observers, observer);

#define OBSERVERS_NOTIFY(observers, event, ...)                             \
	do {                                                                \
		struct observer *each;                                      \
		LIST_FOREACH(each, observers, link)                         \
			if (each->event)                                    \
				each->event(each->userdata, ##__VA_ARGS__); \
	} while (0)
