/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct link;
struct device_info;
struct upper;

/* A link of the host, with all that ties it to the host. The pointers are borrowed. */
struct tied_link {
	const struct link *link;
	const struct link *master; /* NULL also if the master vanished */
	const struct link *port; /* one of those enslaved to it */
	const struct upper *upper; /* one of those above it */
	const struct link *sibling; /* another link of the same PCI function */
	const struct link *vxlan; /* one of those bound to it */
	const char *hold; /* what a move would do to the host's routes, or NULL */
	bool default_route;
	bool addressed;
};

/* Sets `host_use` and `in_use`, from the rest of the device and from its link, which may be NULL.
 */
void host_use_decide(struct device_info *device, const struct tied_link *tied);
/* Whether the host does anything with the link. */
bool tied_link_in_use(const struct tied_link *tied);
