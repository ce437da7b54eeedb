/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/scan/device_info.h"

/* A link that an earlier scan found. If it does not matter, its addresses are not read, so its
 * `host_use` and `in_use` are not to be relied on. One that matters is never missed. */
struct known_link {
	int ifindex;
	bool matters;
};

struct known_links {
	struct known_link *items;
	size_t count;
};

/* The other functions need them sorted. */
void known_links_sort(struct known_links *known);
bool known_links_have(const struct known_links *known, int ifindex);
/* Whether the link is among them, and does not matter. */
bool known_links_pass_over(const struct known_links *known, int ifindex);

/* These block, so they are for workers. */
int scan_take(struct scan *ret, struct error *error);
int scan_take_again(const struct known_links *known, struct scan *ret, struct error *error);
/* Without looking for uppers in other namespaces, so it changes nothing and needs no privilege. */
int scan_look(struct scan *ret, struct error *error);
void scan_clear(struct scan *scan);
/* One device, by id. Its cost does not grow with the number of VFs or pods, and for that it does
 * not look for uppers in other namespaces. -ENODEV: there is no such device. */
int scan_one(const char *id, struct device_info *ret, struct error *error);
/* Asks udev. scan_one() does not, which saves it a third of its system calls, and always gives
 * `settled`. */
bool scan_is_settled(const struct device_info *device);
/* Gives each device its RDMA port on the host, if it has one. */
int scan_add_rdma(struct device_info *devices, size_t count, struct error *error);
